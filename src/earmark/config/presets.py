"""The networks by name: the default, the MDFD paper's, and one of that family that trains on a laptop."""

from earmark.config.architecture import Architecture, FrontEndSettings, NetworkSettings
from earmark.core.errors import EarmarkError

PRESETS = {
    "field": Architecture(
        head="field",
        front_end=FrontEndSettings(fft_size=1024, hop=512, bands=64),
        network=NetworkSettings(
            widths=(16, 32, 48, 64, 96), time_poolings=1, gru_units=64, gru_layers=1, block_dropout=0, head_dropout=0.2
        ),
    ),
    "crnn": Architecture(),
    "fdy": Architecture(network=NetworkSettings(branches="(1)", branch_width="1")),
    # These dilations are the published checkpoint's. Table IV's row is "(2,3)".
    "dfd": Architecture(network=NetworkSettings(branches="(2,3,3)", branch_width="1")),
    "pfd": Architecture(network=NetworkSettings(branches="(1)")),
    "mfd": Architecture(network=NetworkSettings(branches="(1)x5")),
    # The paper's text dilates frequency only, but its figures come from a checkpoint that dilates time too.
    "mdfd": Architecture(
        network=NetworkSettings(
            branches="(1)x5+(2,3)+(2,2,3)+(2,3,3)", channels="11/8", pre_convolution=16, dilate_time=True
        )
    ),
    "small": Architecture(
        front_end=FrontEndSettings(fft_size=1024, hop=512, bands=64),
        network=NetworkSettings(
            widths=(16, 32, 48, 64, 64, 64),
            branches="(1)+(2,3)",
            dilate_time=True,
            time_poolings=1,
            gru_units=64,
            gru_layers=1,
            block_dropout=0,
            head_dropout=0.2,
        ),
    ),
}


def preset(name: str) -> Architecture:
    if name not in PRESETS:
        raise EarmarkError(f"there is no preset {name!r}: choose from {', '.join(PRESETS)}")
    return PRESETS[name]
