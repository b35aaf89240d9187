"""Lines for normalization.txt, from what the last generation learned of each parameter."""

from emit.inspect.learned import Learned
from emit.report.summary import counted
from emit.tools.suggest.suggestion import EXAMPLES, Suggestion
from logpipe.rules.site import SiteRules


def suggest_parameters(learned: Learned, rules: SiteRules) -> list[Suggestion]:
    parameters = [one for one in learned.parameters if not rules.query.has_owners_rule(one.scope)]
    guessed = {one.scope for one in parameters if one.is_guess}
    suggestions, notes = [], []
    for one in parameters:
        # A line of the owner's ends the learned rules of its paths, so it must bring them along.
        if one.selects and any(one.scope.startswith(scope) for scope in guessed):
            claim = f"GUESS: {one.name} may select" if one.is_guess else f"{one.name} selects"
            evidence = [f"{claim} content: {one.because}. {counted(one.values, 'value')} seen."]
            if one.scope == "/":
                evidence.append("Seen on the home page, but the line applies to the whole site.")
            suggestions.append(Suggestion(one.line, evidence, one.examples[:EXAMPLES]))
        elif one.selects:
            notes.append(f"{one.name} in {one.scope} is kept with no line: {one.because}.")
        else:
            notes.append(f"No line for {one.name} in {one.scope}: {one.because}.")
    return [*suggestions, Suggestion(None, notes)] if notes else suggestions
