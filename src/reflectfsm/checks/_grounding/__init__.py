"""Compares a draft with its evidence, for the checks `sourced` and `supported`.

`sourced` compares values. `facts` reads them from a text, with the help of `spelled` for numbers
in words, and `replacements` finds what could replace a wrong one.

`supported` compares meaning. `sentences` splits a text, and `claims` picks the sentences that
assert something, with the help of `statements`, `courtesies` and `framing`. `search` finds the
evidence for each claim, and `judge` scores the pair with the model in `entailment`.
With a chat model as the judge, `questions` asks it and `quotations` looks up what it quotes.
`reporting` turns either judge's decisions into findings.

Both use `markup` to remove HTML from the evidence, `user_evidence` to decide which of the user's
words count, `citations` to read references to sources, and `words` to compare words.
"""
