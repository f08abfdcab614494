"""Draws the burst rates as an SVG bar chart."""

_ROW, _LEFT, _BAR = 24, 190, 440


def draw(bursts):
    top = max(rate for rates in bursts.values() for rate in rates.values())
    parts, y = ['<text x="16" y="26" font-weight="600">5,000 schedules due at once: firings a second</text>'], 44
    for database, rates in bursts.items():
        parts.append(f'<text x="16" y="{y + 14}" font-weight="600">{database}</text>')
        for contender, rate in rates.items():
            width, colour = rate / top * _BAR, "#2563eb" if contender == "Kickoff" else "#9ca3af"
            parts += [
                f'<text x="{_LEFT - 8}" y="{y + 14}" text-anchor="end">{contender}</text>',
                f'<rect x="{_LEFT}" y="{y}" width="{width:.0f}" height="18" rx="2" fill="{colour}"/>',
                f'<text x="{_LEFT + width + 6:.0f}" y="{y + 14}">{rate:,.0f}</text>',
            ]
            y += _ROW
        y += _ROW // 2
    opening = f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 700 {y}" font-family="sans-serif" font-size="12">'
    return "\n".join([opening, f'<rect width="700" height="{y}" fill="#fff"/>', *parts, "</svg>\n"])
