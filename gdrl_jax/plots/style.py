"""The colors and Matplotlib settings of all plots. No global setting is changed."""

import functools
import io
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any

import matplotlib
from matplotlib import font_manager
from matplotlib.axes import Axes
from matplotlib.backend_bases import RendererBase
from matplotlib.figure import Figure

BLUE = "#0b5c9c"  # shared blocks, and the default for data
GRAY = "#7a8794"  # private blocks, and values that are not significant
LIGHT_GRAY = "#d9dee3"  # backgrounds and borders
ORANGE = "#c8590a"  # unstable factors and negative loadings
ROW_HEIGHT = 0.23  # inches

# For scripts that DejaVu Sans lacks. Only the installed ones are used.
_FALLBACK_FONTS = (
    "Noto Sans CJK JP",
    "Noto Sans",
    "Arial Unicode MS",
    "Microsoft YaHei",
    "Nirmala UI",
)
_INLINE_SVG_DPI = 170  # of rasterized point clouds


def _create_style_context() -> AbstractContextManager[None]:
    installed_fonts = {font.name for font in font_manager.fontManager.ttflist}
    fallback_fonts = [font for font in _FALLBACK_FONTS if font in installed_fonts]
    rc_params: Any = {
        "text.parse_math": False,  # a $ in a user's name does not start a formula
        "text.usetex": False,
        "svg.fonttype": "none",
        "svg.hashsalt": "gdrl",
        "pdf.fonttype": 42,  # TrueType; journals reject the default, Type 3
        "font.family": ["DejaVu Sans", *fallback_fonts, "sans-serif"],
        "font.size": 9,
        "axes.titlesize": 9,
        "axes.spines.top": False,
        "axes.spines.right": False,
        "axes.formatter.use_mathtext": False,
        "legend.frameon": False,
        "savefig.dpi": 300,
    }
    return matplotlib.rc_context(rc_params)


class StyledFigure(Figure):
    """A figure that applies the package's style whenever it is drawn or saved."""

    def draw(self, renderer: RendererBase) -> None:
        with _create_style_context():
            super().draw(renderer)

    def savefig(self, fname: Any, **options: Any) -> None:
        with _create_style_context():
            super().savefig(fname, **options)

    def render_svg(self) -> str:
        """Return an `<svg>` element without metadata, for inclusion in HTML."""
        buffer = io.StringIO()
        empty_metadata = dict.fromkeys(("Creator", "Date", "Format", "Type"))
        self.savefig(buffer, format="svg", dpi=_INLINE_SVG_DPI, metadata=empty_metadata)
        document = buffer.getvalue()
        return document[document.index("<svg") :]

    _repr_svg_ = render_svg  # the display hook of notebooks


def with_style[**P](draw_figure: Callable[P, StyledFigure]) -> Callable[P, StyledFigure]:
    """Decorate a plotting function, so that it creates its artists in the package's style."""

    @functools.wraps(draw_figure)
    def draw_styled_figure(*args: P.args, **kwargs: P.kwargs) -> StyledFigure:
        with _create_style_context():
            return draw_figure(*args, **kwargs)

    return draw_styled_figure


def create_figure(width: float, height: float) -> tuple[StyledFigure, Axes]:
    """Return a figure of `width` by `height` inches with constrained layout, and its one axes."""
    figure = StyledFigure((width, height), layout="constrained")
    return figure, figure.add_subplot()
