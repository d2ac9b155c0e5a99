"""The IFEval task for `quality.py`: prompts with rules that code can check, such as "no commas".

IFEval's own grader, from lm-eval, decides whether an answer follows a rule. It gives no reason, so
this module writes the feedback that tells the model what is wrong.
"""

import os
import re
import sys
import threading
from importlib import import_module
from importlib.machinery import ModuleSpec
from importlib.util import find_spec, module_from_spec

import langdetect
import public

from reflectfsm import Finding

MAX_TOKENS = 400
NEED_NLTK_DATA = {"length_constraints:number_sentences", "change_case:capital_word_frequency"}
# langdetect loads its profiles on first use, which is not thread-safe.
_grader_lock = threading.Lock()


def _load_rules():
    """Return the grader's rule classes by name.

    Importing `lm_eval.tasks` would import the dependencies of every task. An empty package with the
    same path takes its place, so that only IFEval is imported.
    """
    os.environ["LOCAL_RANK"] = "1"  # This stops the grader from downloading NLTK's data.
    langdetect.DetectorFactory.seed = 0
    tasks = module_from_spec(ModuleSpec("lm_eval.tasks", None, is_package=True))
    tasks.__path__ = [f"{find_spec('lm_eval').submodule_search_locations[0]}/tasks"]
    sys.modules[tasks.__name__] = tasks
    return import_module("lm_eval.tasks.ifeval.instructions_registry").INSTRUCTION_DICT


RULES = _load_rules()


def cases(half):
    """Return the cases of this half that have a short answer and can be graded repeatably."""

    def is_usable(row):
        # For a "letter" such as #, the grader picks a real one at random.
        has_real_letters = all(
            arguments.get("letter", "a").isalpha() for arguments in row["kwargs"]
        )
        is_short = row["gpt4_words"] <= 150
        needs_nltk = NEED_NLTK_DATA & set(row["instruction_id_list"])
        return is_short and has_real_letters and not needs_nltk

    rows = public.select_half(filter(is_usable, public.rows("ifeval")), half)
    return [{"prompt": row["prompt"], "context": row} for row in rows]


# This is the check. It has no docstring, because a check's docstring can be sent to the model.
def rules(text, context):
    return [Finding(reason, quote) for reason, quote in faults(text, context)]


def faults(text, row):
    """Return a (reason, quote) pair for each fault that the grader finds."""
    found = []
    with _grader_lock:
        for name, arguments in zip(row["instruction_id_list"], row["kwargs"], strict=True):
            rule = RULES[name](name)
            description = rule.build_description(**arguments)
            if not (text.strip() and rule.check_following(text)):
                found += _explain(name.partition(":")[2], arguments, text) or [(description, "")]
    return found


def _explain(name, arguments, text):
    """Return (reason, quote) pairs for a broken rule, or None if it has no feedback here."""
    match name:
        case "forbidden_words":
            hits = [re.search(rf"(?i)\b{word}\b", text) for word in arguments["forbidden_words"]]
            return [
                (f'Do not use "{hit[0]}". Say it in other words.', hit[0]) for hit in hits if hit
            ]
        case "existence":
            missing = [word for word in arguments["keywords"] if not re.search(f"(?i){word}", text)]
            return [(f'The word "{word}" is missing. Use it.', "") for word in missing]
        case "no_comma":
            first = re.search(r"(\S+ )?\S*,( \S+)?", text)[0]
            count = f'The answer has {text.count(",")} commas, as in "{first}".'
            return [(f"{count} Use no comma at all: write short sentences.", ",")]
        case "english_lowercase" if capitals := re.findall(r"\w*[A-Z]\w*", text):
            examples = ", ".join(list(dict.fromkeys(capitals))[:5])
            return [(f"These have capital letters: {examples}. write everything in lowercase.", "")]
        case "english_capital" if lowercase := re.findall(r"\w*[a-z]\w*", text):
            examples = ", ".join(list(dict.fromkeys(lowercase))[:5])
            return [(f"These have small letters: {examples}. WRITE EVERYTHING IN CAPITALS.", "")]
    reason = _reason(name, arguments, text)
    return [(reason, "")] if reason else None


def _reason(name, arguments, text):
    """Return the feedback for a broken rule that has no text to quote, or None."""

    def count(pattern):
        return len(re.findall(pattern, text, re.MULTILINE | re.IGNORECASE))

    begins = text.strip()[:40]
    ends = text.strip()[-40:]
    match name:
        case "frequency":
            word = arguments["keyword"]
            wanted = f"{arguments['relation']} {arguments['frequency']}"
            return f'"{word}" occurs {count(word)} times. It must occur {wanted} times.'
        case "letter_frequency":
            letter = arguments["letter"]
            wanted = f"{arguments['let_relation']} {arguments['let_frequency']}"
            more = arguments["let_relation"] == "at least"
            advice = "Use more words that have it." if more else "Write only a few short words."
            return f'The letter "{letter}" occurs {count(letter)} times, not {wanted}. {advice}'
        case "number_words":
            words = count(r"\w+")
            wanted = f"{arguments['relation']} {arguments['num_words']}"
            advice = "longer" if arguments["relation"] == "at least" else "shorter"
            return f"The answer has {words} words. It must have {wanted}: make it much {advice}."
        case "number_bullet_lists":
            bullets = count(r"^\s*(\*[^*]|-)")
            wanted = arguments["num_bullets"]
            return f'{bullets} lines begin with a bullet. Exactly {wanted} must begin with "* ".'
        case "number_highlighted_sections":
            marked = count(r"\*[^\n*]+\*")
            wanted = arguments["num_highlights"]
            return (
                f"{marked} parts are highlighted. Put at least {wanted} in asterisks, *like this*."
            )
        case "number_paragraphs":
            parts = sum(bool(part.strip()) for part in text.split("***"))
            wanted = arguments["num_paragraphs"]
            return f"*** divides it into {parts} parts. Write exactly {wanted}, with *** between."
        case "number_placeholders":
            placeholders = count(r"\[.*?\]")
            wanted = arguments["num_placeholders"]
            return (
                f"It has {placeholders} placeholders in square brackets. "
                f"Use at least {wanted}, as [name]."
            )
        case "postscript":
            marker = arguments["postscript_marker"]
            return f'There is no postscript. End with a line that begins "{marker}".'
        case "title":
            return "There is no title in double angular brackets. Begin with one: <<Your title>>"
        case "quotation":
            return (
                f"It begins `{begins}` and ends `{ends}`. Its very first and its very last "
                'character must be a double quotation mark (").'
            )
        case "end_checker":
            return f"It ends `{ends}`. Its very last words must be: {arguments['end_phrase']}"
        case "repeat_prompt":
            return (
                f"It begins `{begins}`. It must begin with this request, copied word for word, and "
                f"only then answer it:\n{arguments['prompt_to_repeat']}"
            )
        case "two_responses":
            return (
                f"The divider ****** occurs {text.count('******')} times. Write one response, then "
                "****** exactly once, then a different response."
            )
        case "json_format":
            return f"It is not valid JSON: it begins `{begins}`. Reply with one JSON object alone."
    return None
