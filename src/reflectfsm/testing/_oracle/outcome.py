"""What a finished run must report."""

from .run import ExpectedRun


def status(run: ExpectedRun) -> str:
    """Return the status. Completion takes an approval, or a valid draft if reflection is off."""
    if run.stop_reason == "awaiting_approval":
        return run.stop_reason
    if not run.drafts:
        return "tool_calls" if run.stop_reason == "tool_calls" else "failed"
    is_completed = run.has_approval if run.spec.reflect else run.drafts[0].is_valid(run.spec)
    return "completed" if is_completed else "partial"


def shown(run: ExpectedRun) -> str:
    """Return what may be shown to an end user."""
    spec = run.spec
    if not run.drafts or run.stop_reason == "awaiting_approval":
        return "nothing"
    if status(run) == "completed":
        return "draft"
    if spec.has_otherwise:
        return "otherwise"
    # An unapproved draft is shown only if it is valid, nobody sent it back, and nothing failed.
    draft = run.best_draft
    was_sent_back = spec.review or (spec.feedback and draft.text == spec.draft)
    if draft.is_valid(spec) and not was_sent_back and not run.has_error:
        return "unapproved_draft"
    return "nothing"
