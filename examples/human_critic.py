"""You are the critic: Enter approves, and anything else is feedback for the rewrite."""

from reflectfsm import Agent, ReflectionConfig, Verdict


def ask_me(task, draft):
    shown = "".join(c if c.isprintable() or c == "\n" else "?" for c in draft)  # no escape codes
    wish = input(f"\n{shown}\n\nPress Enter to approve, or say what to change: ").strip()
    return Verdict(satisfactory=not wish, reflection=wish)


agent = Agent(reflection=ReflectionConfig(critic=ask_me, max_iterations=5))
result = agent.invoke("Write a two-line note that invites the neighbours to a picnic.")
print("Approved." if result.approved else "Not approved.")
