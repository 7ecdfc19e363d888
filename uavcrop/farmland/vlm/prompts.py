"""From what the user typed to what the language model reads, or to a refusal."""

import logging
import re

from uavcrop.farmland.vlm.kinds import ALL_FARMLAND
from uavcrop.farmland.vlm.model import UgffVlm
from uavcrop.farmland.vlm.options import PLAIN_PROMPT
from uavcrop.farmland.vlm.wordings import Wording, instruction_for
from uavcrop.farmland.vlm.words import meanings
from uavcrop.runtime.errors import require

log = logging.getLogger(__name__)

# A model that learnt no instructions cannot tell one, and would answer it with all farmland.
ORDER = re.compile(
    r"(^|[.!?]\s+)(please\s+)?(segment|find|show|outline|mark|highlight|select|extract|detect|"
    r"identify|locate|delineate|where|which)\b(?! (the |all )*(farmland|fields|cropland)\W*$)",
    re.IGNORECASE,
)
AS_DESCRIPTION = f'If it is a description, end it with "{PLAIN_PROMPT}"'


def after_description(description: str | None) -> str:
    """The plain prompt, after a description.

    Args:
        description: The user's words or a scene's caption, if any.
    """
    description = (description or "").strip()
    if description.endswith(PLAIN_PROMPT):
        return description
    return f"{description} {PLAIN_PROMPT}".strip()


def understood(model: UgffVlm, prompt: str | None) -> Wording:
    """All that a model is to read, and what it takes that to mean.

    Args:
        model: In evaluation mode.
        prompt: An instruction or a description, if any.
    """
    prompt = (prompt or "").strip() or PLAIN_PROMPT
    kinds = model.config.kinds
    knows_no_kinds = (
        f"This checkpoint cannot follow {prompt!r}. It knows only farmland as a whole. "
        f"Teach it kinds with vlm-train --label. {AS_DESCRIPTION}"
    )
    if not kinds:
        require(prompt.endswith(PLAIN_PROMPT) or not ORDER.search(prompt), knows_no_kinds)
        return Wording(after_description(prompt))

    (meaning,) = meanings(model, [prompt])
    if not meaning.is_instruction:
        (meaning,) = meanings(model, [after_description(prompt)])
    if model.config.forgot_kinds:
        require(meaning.is_answered and meaning.wanted == ALL_FARMLAND, knows_no_kinds)
    require(
        meaning.is_answered,
        f"This checkpoint cannot follow {prompt!r}. It knows farmland and these kinds of it: "
        f'{", ".join(kinds)}. Ask for some, as in "{instruction_for(kinds[0])}", or for the '
        f"farmland without some, or teach it others with vlm-train --label. {AS_DESCRIPTION}",
    )
    if not meaning.is_understood:
        log.warning("The model makes no sense of %r, and looks for all farmland.", prompt)
    return meaning
