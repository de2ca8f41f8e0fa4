"""`earmark models`."""

import earmark
from earmark.cli.figures import print_table


def run(model: str | None = None, /) -> None:
    """List the named models, or the classes of one model.

    Parameters
    ----------
    model
        A name or a folder. Its classes are printed one per line.
    """
    if model is not None:
        print(*earmark.list_classes(model), sep="\n")
        return
    models = earmark.list_models()
    rows = [
        (
            each.name,
            str(each.classes),
            f"{each.megabytes:.1f} MB",
            "yes" if each.on_disk else "no",
            each.licence,
            each.source,
        )
        for each in models
    ]
    print_table(("model", "classes", "size", "on disk", "licence", "source"), rows)
    for caveat in dict.fromkeys(each.caveat for each in models if each.caveat):
        print(f"\n{', '.join(each.name for each in models if each.caveat == caveat)}:\n{caveat}")
