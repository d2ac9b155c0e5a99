"""`Linter`: turns an agent's checks, fixes and critic into runs on the prose of files."""

import asyncio
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

from ... import Agent, Check, ReflectionConfig, ReflectionError
from ..._kit import (
    AgentSettings,
    PendingRun,
    Pool,
    arun_plan,
    combine_criteria,
    prepare,
    with_settings,
)
from . import rules
from .document import Document
from .section import Section


class Linter:
    """The agent's rules for prose, and the pool that the runs on all files share.

    Args:
        agent: The agent whose checks, fixes and critic are the rules.
        pool: Paces the runs, and holds their total budget.
        agent_with_model: Returns the agent with a model. It is called only if one is needed.

    Attributes:
        config: The agent's config, without any `supported` check.
        criteria: The critic's criteria, by name.
        has_critic: Whether a critic judges the prose.

    Raises:
        ValueError: The agent votes, or has no rules.
    """

    def __init__(self, agent: Agent, pool: Pool, agent_with_model: Callable[[], Agent]) -> None:
        if AgentSettings(agent).agreement:
            raise ValueError("Agreement judges answers, not prose. Leave out --agree.")
        self._agent = agent
        self._get_agent_with_model = agent_with_model
        self._pool = pool
        self._run_slots = asyncio.Semaphore(pool.concurrency)

        # A file has no sources, so `supported` cannot judge its text. Instead, it makes sure that
        # a rewritten sentence keeps its meaning.
        config = agent.reflection or ReflectionConfig()
        self._meaning_judges = [check for check in config.checks if check.unsupported]
        other_checks = [check for check in config.checks if not check.unsupported]
        self._critic_llm = config.llm
        llm = config.llm if config.critic is True else None
        self.config = replace(config, checks=tuple(other_checks), llm=llm)

        self.criteria = _named_criteria(config, AgentSettings(agent).instructions)
        self.has_critic = callable(config.critic) or bool(config.critic and self.criteria)
        if not (self.has_critic or other_checks or config.fixes):
            raise ValueError(
                "There is no rule to apply. Give one, such as --forbid, --replace or --criterion."
            )

    def prepare_checks(self, document: Document, original: Document, path: str) -> PendingRun:
        """Return a run that applies the checks once to a whole document, and calls no model.

        Args:
            document: The document to check.
            original: The document before any change.
            path: The file's path, for the run's metadata.
        """
        changes = {"max_iterations": 1, "fixes": ()}
        return self._prepare(
            document.masked, path, changes, use_critic=False, original=original.masked
        )

    def prepare_critique(self, section: Section, path: str) -> PendingRun:
        """Return a run in which the critic judges a section of the file at `path` once."""
        changes = {"max_iterations": 1, "fixes": (), "checks": ()}
        return self._prepare(section.text, path, changes, use_critic=self.has_critic)

    def prepare_rewrite(
        self, section: Section, path: str, original: Document, encoding: str
    ) -> PendingRun:
        """Return a cautious run that rewrites the faulty sentences of a section.

        Args:
            section: The section to rewrite.
            path: The file's path, for the run's metadata.
            original: The document before any change.
            encoding: The file's encoding, which must be able to store the new sentences.
        """
        checks = [Check(partial(section.find_damage, encoding=encoding), name="markup")]
        checks += [rules.section_check(section, check, original) for check in self.config.checks]
        checks += [rules.same_meaning_check(section, judge) for judge in self._meaning_judges]
        fixes = [rules.section_fix(section, self.config.fixes)] if self.config.fixes else []
        changes: dict[str, Any] = {"rewrite": "cautious", "fixes": fixes, "checks": checks}
        if any(check.llm is True for check in checks):
            changes["llm"] = self._critic_llm
        return self._prepare(section.text, path, changes, use_critic=self.has_critic)

    async def execute(self, run: PendingRun) -> ReflectionError | None:
        """Execute a run in the shared pool, and return its error if it had one."""
        async with self._run_slots:
            result = await arun_plan(self._pool.attempt(run))
        return result.error

    def _prepare(
        self, draft: str, path: str, changes: dict[str, Any], use_critic: bool, original: str = ""
    ) -> PendingRun:
        """Return a run on this draft, with these changes to the agent's config."""
        settings: dict[str, Any] = {"min_iterations": 1, "otherwise": None}
        if use_critic:
            settings.update(prompt=self.criteria)
        else:
            prompt = "\n".join(self.criteria.values())
            settings.update(prompt=prompt, critic=False, llm=None, threshold=None)
        if changes.get("max_iterations") == 1:  # Nothing is rewritten, so nothing can escalate.
            settings.update(improve_llm=None, escalate_after=1)
        config = replace(self.config, **(settings | changes))

        needs_model = config.max_iterations > 1 or (config.critic is True and config.llm is None)
        agent = self._agent_with_model if needs_model else self._agent
        agent = with_settings(agent, reflection=config, tools={}, output_type=None)
        options = {"draft": draft, "metadata": {"file": path}}
        return prepare(agent, rules.TASK, options, made_from=original)

    @cached_property
    def _agent_with_model(self) -> Agent:
        return self._get_agent_with_model()


def _named_criteria(config: ReflectionConfig, instructions: str) -> dict[str, str]:
    """Return the criteria by name, because only a verdict on named criteria quotes the faults.

    If there are none, a critic judges by the agent's instructions.
    """
    criteria = combine_criteria(config.prompt)
    if not criteria and config.critic:
        criteria = instructions
    if not criteria:
        return {}
    return {"criteria": criteria} if isinstance(criteria, str) else criteria
