"""IFEval's short prompts. Its own grader decides, and the words here say what was found."""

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

INSTRUCTIONS = None
MOST_TOKENS = 400
NEED_NLTK_DATA = {"length_constraints:number_sentences", "change_case:capital_word_frequency"}
_detecting = threading.Lock()  # langdetect loads its profiles on first use, with no lock


def _grader():
    """lm-eval's package of tasks imports all that any task needs, so it is only given a path."""
    os.environ["LOCAL_RANK"] = "1"  # or it downloads NLTK's data
    langdetect.DetectorFactory.seed = 0
    tasks = module_from_spec(ModuleSpec("lm_eval.tasks", None, is_package=True))
    tasks.__path__ = [f"{find_spec('lm_eval').submodule_search_locations[0]}/tasks"]
    sys.modules[tasks.__name__] = tasks
    return import_module("lm_eval.tasks.ifeval.instructions_registry").INSTRUCTION_DICT


RULES = _grader()


def cases(half):
    def fits(row):
        # For a "letter" such as #, the grader picks a real one at random.
        letters = all(given.get("letter", "a").isalpha() for given in row["kwargs"])
        short = row["gpt4_words"] <= 150
        return short and letters and not NEED_NLTK_DATA & set(row["instruction_id_list"])

    rows = public.part(filter(fits, public.rows("ifeval")), half)
    return [{"prompt": row["prompt"], "context": row} for row in rows]


def rules(text, context):
    return [Finding(reason, quote) for reason, quote in faults(text, context)]


def faults(text, row):
    """(reason, quote) for each rule that the grader finds broken."""
    found = []
    with _detecting:
        for name, given in zip(row["instruction_id_list"], row["kwargs"], strict=True):
            rule = RULES[name](name)
            restated = rule.build_description(**given)
            if not (text.strip() and rule.check_following(text)):
                found += _explained(name.partition(":")[2], given, text) or [(restated, "")]
    return found


def _explained(name, given, text):
    match name:
        case "forbidden_words":
            hits = [re.search(rf"(?i)\b{word}\b", text) for word in given["forbidden_words"]]
            return [
                (f'Do not use "{hit[0]}". Say it in other words.', hit[0]) for hit in hits if hit
            ]
        case "existence":
            missing = [word for word in given["keywords"] if not re.search(f"(?i){word}", text)]
            return [(f'The word "{word}" is missing. Use it.', "") for word in missing]
        case "no_comma":
            first = re.search(r"(\S+ )?\S*,( \S+)?", text)[0]
            count = f'The answer has {text.count(",")} commas, as in "{first}".'
            return [(f"{count} Use no comma at all: write short sentences.", ",")]
        case "english_lowercase" if capitals := re.findall(r"\w*[A-Z]\w*", text):
            some = ", ".join(list(dict.fromkeys(capitals))[:5])
            return [(f"These have capital letters: {some}. write everything in lowercase.", "")]
        case "english_capital" if small := re.findall(r"\w*[a-z]\w*", text):
            some = ", ".join(list(dict.fromkeys(small))[:5])
            return [(f"These have small letters: {some}. WRITE EVERYTHING IN CAPITALS.", "")]
    reason = _reason(name, given, text)
    return reason and [(reason, "")]


def _reason(name, given, text):
    def count(pattern):
        return len(re.findall(pattern, text, re.MULTILINE | re.IGNORECASE))

    begins, ends = text.strip()[:40], text.strip()[-40:]
    match name:
        case "frequency":
            word, wanted = given["keyword"], f"{given['relation']} {given['frequency']}"
            return f'"{word}" occurs {count(word)} times. It must occur {wanted} times.'
        case "letter_frequency":
            letter, wanted = given["letter"], f"{given['let_relation']} {given['let_frequency']}"
            more = given["let_relation"] == "at least"
            advice = "Use more words that have it." if more else "Write only a few short words."
            return f'The letter "{letter}" occurs {count(letter)} times, not {wanted}. {advice}'
        case "number_words":
            words, wanted = count(r"\w+"), f"{given['relation']} {given['num_words']}"
            advice = "longer" if given["relation"] == "at least" else "shorter"
            return f"The answer has {words} words. It must have {wanted}: make it much {advice}."
        case "number_bullet_lists":
            bullets, wanted = count(r"^\s*(\*[^*]|-)"), given["num_bullets"]
            return f'{bullets} lines begin with a bullet. Exactly {wanted} must begin with "* ".'
        case "number_highlighted_sections":
            marked, wanted = count(r"\*[^\n*]+\*"), given["num_highlights"]
            return (
                f"{marked} parts are highlighted. Put at least {wanted} in asterisks, *like this*."
            )
        case "number_paragraphs":
            parts = sum(bool(part.strip()) for part in text.split("***"))
            wanted = given["num_paragraphs"]
            return f"*** divides it into {parts} parts. Write exactly {wanted}, with *** between."
        case "number_placeholders":
            held, wanted = count(r"\[.*?\]"), given["num_placeholders"]
            return (
                f"It has {held} placeholders in square brackets. Use at least {wanted}, as [name]."
            )
        case "postscript":
            marker = given["postscript_marker"]
            return f'There is no postscript. End with a line that begins "{marker}".'
        case "title":
            return "There is no title in double angular brackets. Begin with one: <<Your title>>"
        case "quotation":
            return (
                f"It begins `{begins}` and ends `{ends}`. Its very first and its very last "
                'character must be a double quotation mark (").'
            )
        case "end_checker":
            return f"It ends `{ends}`. Its very last words must be: {given['end_phrase']}"
        case "repeat_prompt":
            return (
                f"It begins `{begins}`. It must begin with this request, copied word for word, and "
                f"only then answer it:\n{given['prompt_to_repeat']}"
            )
        case "two_responses":
            return (
                f"The divider ****** occurs {text.count('******')} times. Write one response, then "
                "****** exactly once, then a different response."
            )
        case "json_format":
            return f"It is not valid JSON: it begins `{begins}`. Reply with one JSON object alone."
    return None
