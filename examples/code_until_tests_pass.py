"""Code until the tests pass. What the model wrote runs confined to a scratch folder."""

from pathlib import Path

from reflectfsm import Agent, ReflectionConfig, checks, fixes

tests = Path(__file__).with_name("cart_tests.py")
passes = checks.command(["pytest", "-q", tests.name], filename="cart.py", files=[tests])
config = ReflectionConfig(fixes=[fixes.code_block("python")], checks=[passes], critic=False)
result = Agent(reflection=config).invoke("Write total(prices): the sum, less 10% from 100 on.")
print(result.reply or result.feedback)
