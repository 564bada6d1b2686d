//! Writes the few SVG shapes that charts need. All text passes through [`escaped`].

pub(super) const WIDTH: f64 = 800.0;
/// The first seven are Okabe and Ito's, which readers with colour blindness can tell apart.
pub(super) const COLOURS: [&str; 10] = [
    "#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#f0e442", "#5b4a9e", "#8c6d46",
    "#999999",
];
/// About what a character of ordinary text takes. The reader's own font decides.
pub(super) const CHARACTER_WIDTH: f64 = 7.5;

pub(super) type Point = (f64, f64);

/// Which part of a text is at its point.
#[derive(Clone, Copy, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub(super) enum Anchor {
    Start,
    Middle,
    End,
}

/// The elements of a drawing so far.
#[derive(Default)]
pub(super) struct Svg(Vec<String>);

impl Svg {
    /// `y` is the middle of the text's height.
    pub fn text(&mut self, (x, y): Point, anchor: Anchor, text: &str) {
        let (y, text) = (y + 4.5, escaped(text));
        self.0.push(format!(r#"<text x="{x:.1}" y="{y:.1}" text-anchor="{anchor}">{text}</text>"#));
    }

    pub fn rectangle(&mut self, (x, y): Point, (width, height): Point, colour: &str) {
        self.0.push(format!(
            r#"<rect x="{x:.1}" y="{y:.1}" width="{width:.1}" height="{height:.1}" fill="{colour}"/>"#
        ));
    }

    pub fn line(&mut self, points: &[Point], colour: &str, width: f64) {
        let points = Vec::from_iter(points.iter().map(|(x, y)| format!("{x:.1},{y:.1}"))).join(" ");
        self.0.push(format!(
            r#"<polyline points="{points}" fill="none" stroke="{colour}" stroke-width="{width}" stroke-linejoin="round"/>"#
        ));
    }

    pub fn dot(&mut self, (x, y): Point, colour: &str) {
        self.0.push(format!(r#"<circle cx="{x:.1}" cy="{y:.1}" r="3.5" fill="{colour}"/>"#));
    }

    /// `from` and `to` are fractions of a turn, clockwise from the top.
    pub fn slice(&mut self, (x, y): Point, radius: f64, from: f64, to: f64, colour: &str) {
        // In two halves, since one arc cannot be a whole circle.
        let [start, middle, end] = [from, from.midpoint(to), to].map(|turn| {
            let (sin, cos) = (turn * std::f64::consts::TAU).sin_cos();
            format!("{:.2} {:.2}", x + radius * sin, y - radius * cos)
        });
        let arc = format!("A{radius} {radius} 0 0 1");
        self.0.push(format!(r#"<path d="M{x} {y} L{start} {arc} {middle} {arc} {end} Z" fill="{colour}"/>"#));
    }

    pub fn finish(self, title: &str, height: f64) -> String {
        let (heading, title, elements) = (escaped(&shortened(title, 75)), escaped(title), self.0.join("\n"));
        format!(
            r##"<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{height}" viewBox="0 0 {WIDTH} {height}" role="img" font-family="sans-serif" font-size="13" fill="#222222">
<title>{title}</title>
<rect width="{WIDTH}" height="{height}" fill="#ffffff"/>
<text x="24" y="36" font-size="17" font-weight="bold">{heading}</text>
{elements}
</svg>
"##
        )
    }
}

/// At most `characters` of a text, with a mark where it was cut.
pub(super) fn shortened(text: &str, characters: usize) -> String {
    if text.chars().count() <= characters {
        return text.into();
    }
    text.chars().take(characters.saturating_sub(1)).chain(['…']).collect()
}

/// For an element's content. XML has no way to write most control characters.
fn escaped(text: &str) -> String {
    let text = text.replace(|c: char| c.is_control() || matches!(c, '\u{fffe}' | '\u{ffff}'), " ");
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
}
