"""The frame of every saved picture: a white ground, with a title that says what it shows."""

import textwrap
import unicodedata
from xml.etree import ElementTree

FONT_SIZE, LINE_HEIGHT, MARGIN = 10, 17, 8  # in points, as Matplotlib's figures are
CHARACTER_WIDTH = 0.62 * FONT_SIZE  # generous, since the viewer chooses the font
LEAST_WIDTH = 300
SVG = "http://www.w3.org/2000/svg"

ElementTree.register_namespace("", SVG)
ElementTree.register_namespace("xlink", "http://www.w3.org/1999/xlink")


class Drawing:
    """Starts as the title alone. Whoever draws below it raises `height`."""

    def __init__(self, width: float, title: str, subtitle: str = "") -> None:
        self.width, self.height = max(width, LEAST_WIDTH), float(MARGIN)
        self.root = ElementTree.Element(f"{{{SVG}}}svg")
        self._add("title").text = printable(title)
        self._add("rect", width="100%", height="100%", fill="#fff")
        characters = int((self.width - 2 * MARGIN) / CHARACTER_WIDTH)
        for words, bold in ((title, True), (subtitle, False)):
            for line in textwrap.wrap(words, characters):
                self.text(MARGIN, self.height + FONT_SIZE, line, bold=bold)
                self.height += 1.4 * FONT_SIZE
        self.height += MARGIN / 2

    def text(self, x: float, y: float, words: str, *, bold: bool, right: bool = False) -> None:
        style = f"font: {'bold ' * bold}{FONT_SIZE}px sans-serif{'; text-anchor: end' * right}"
        self._add("text", x=f"{x:.1f}", y=f"{y:.1f}", style=style).text = printable(words)

    def rule(self, y: float) -> None:
        self._add("path", d=f"M {MARGIN} {y:.1f} H {self.width - MARGIN:.1f}", stroke="#000")

    def as_svg(self) -> str:
        width, height = f"{self.width:.1f}", f"{self.height:.1f}"
        self.root.attrib |= {"width": f"{width}pt", "height": f"{height}pt"}
        self.root.set("viewBox", f"0 0 {width} {height}")
        return ElementTree.tostring(self.root, "unicode")

    def _add(self, tag: str, **attributes: str) -> ElementTree.Element:
        return ElementTree.SubElement(self.root, f"{{{SVG}}}{tag}", attributes)


def with_title(svg: str, title: str, subtitle: str = "") -> str:
    """One of Matplotlib's figures, moved down to make room for a title."""
    figure = ElementTree.fromstring(svg)
    _, _, width, height = map(float, figure.attrib["viewBox"].split())
    drawing = Drawing(width, title, subtitle)
    moved = {"transform": f"translate(0 {drawing.height:.1f})"}
    ElementTree.SubElement(drawing.root, f"{{{SVG}}}g", moved).extend(figure)
    drawing.height += height
    return drawing.as_svg()


def text_width(words: str) -> float:
    wide = sum(unicodedata.east_asian_width(char) in "WF" for char in words)
    return CHARACTER_WIDTH * (len(words) + wide)


def printable(words: str) -> str:
    """XML cannot hold control characters."""
    return "".join(char if char.isprintable() else " " for char in words)
