"""The colours of classes, in pictures and on the review page. Each is dark enough to carry white text."""

CLASS_COLOURS = (
    "#0072b2", "#d55e00", "#009e73", "#cc79a7", "#b58900", "#6c5ce7",
    "#0e9aa7", "#8c564b", "#d6336c", "#5c940d", "#1c4f9c", "#9c36b5",
)  # fmt: skip


def colour_of(label: int) -> str:
    return CLASS_COLOURS[label % len(CLASS_COLOURS)]
