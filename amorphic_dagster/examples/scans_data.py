"""The data of the `scans` example: made-up letters as pictures, a little askew, with no text layer."""

import io

from PIL import Image, ImageDraw, ImageFont

# The sender, their firm and city, what they order, and the degrees by which the page is askew.
LETTERS = {
    "order-1.png": ("Maria Keller", "Harbor Pantry Inc", "Boston", [("Green tea", "12"), ("Honey", "30")], 0.0),
    "order-2.jpg": ("David Okafor", "Maple Foods Ltd", "Toronto", [("Olive oil", "48"), ("Rice", "25")], 1.0),
    "order-3.pdf": ("Laura Bennett", "Thames Trading Company", "London", [("Coffee", "60"), ("Cocoa", "15")], -0.8),
}


def generate() -> dict[str, bytes]:
    files = {}
    for number, (name, (sender, firm, city, goods, tilt)) in enumerate(LETTERS.items(), 1001):
        lines = [
            f"Order number: {number}",
            "",
            f"My name is {sender} and I work for {firm}.",
            f"Please send these goods to our shop in {city}.",
        ]
        page = _page(lines, [("Item", "Boxes"), *goods]).rotate(tilt, Image.Resampling.BICUBIC, fillcolor="white")
        page.save(content := io.BytesIO(), Image.registered_extensions()[name[-4:]], resolution=200)
        files[f"incoming/{name}"] = content.getvalue()
    return files


def _page(lines: list[str], table: list[tuple[str, str]]) -> Image.Image:
    page = Image.new("L", (1100, 780), "white")
    draw, font = ImageDraw.Draw(page), ImageFont.load_default(28)
    for row, line in enumerate(lines):
        draw.text((80, 80 + 50 * row), line, "black", font)
    for row, cells in enumerate(table):
        for column, text in enumerate(cells):
            left, top = 80 + 300 * column, 360 + 60 * row
            draw.rectangle((left, top, left + 301, top + 61), outline="black", width=2)
            draw.text((left + 16, top + 14), text, "black", font)
    return page
