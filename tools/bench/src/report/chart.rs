//! Bar charts with no background, in colours that read on a light page and on a dark one.

use anyhow::Result;
use plotters::prelude::*;
use plotters::style::text_anchor::{HPos, Pos, VPos};

use crate::figure::number;
use crate::statistics::Spread;

pub(super) const INK: RGBColor = RGBColor(0x7c, 0x82, 0x8c);
pub(super) const ORANGE_INK: RGBColor = RGBColor(0xe0, 0x7b, 0x28);
pub(super) const BLUE_INK: RGBColor = RGBColor(0x3d, 0x8f, 0xd9);
/// An SVG's text is laid out by its viewer, so this is a generous guess.
const CHARACTER_WIDTH: i32 = 8;

const BAR: i32 = 26;
const LINE: i32 = 20;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Layout {
    /// Each label is beside its bar.
    Wide,
    /// Each is above it, so that a phone need not shrink the text.
    Narrow,
}

pub(super) struct Bar {
    pub(super) label: String,
    pub(super) spread: Spread,
    pub(super) tone: Tone,
}

#[derive(Clone, Copy)]
pub(super) enum Tone {
    Strong,
    Plain,
    Muted,
}

impl Tone {
    fn colour(self) -> RGBAColor {
        match self {
            Self::Strong => ORANGE_INK.mix(0.8),
            Self::Plain => BLUE_INK.mix(0.6),
            Self::Muted => INK.mix(0.35),
        }
    }
}

/// Each bar is a median, with a whisker between its quartiles. `mark` draws a line at that value,
/// and `notes` go underneath.
pub(super) fn bars(
    title: &str,
    subtitle: &str,
    bars: &[Bar],
    mark: Option<f64>,
    notes: &[String],
    layout: Layout,
) -> Result<String> {
    let longest_label = bars.iter().map(|bar| bar.label.chars().count()).max().unwrap_or(0);
    let (width, left, row) = match layout {
        Layout::Wide => (700, (longest_label as i32 * CHARACTER_WIDTH + 16).min(420), BAR),
        Layout::Narrow => (400, 4, LINE + BAR),
    };
    let titles = wrap(title, width / 9).into_iter().map(|line| (line, 18));
    let heading = Vec::from_iter(
        titles.chain(wrap(subtitle, width * 2 / 15).into_iter().map(|line| (line, 14))),
    );
    let header = 24 * heading.len() as i32 + 10;
    let bottom = header + row * bars.len() as i32;
    let largest = bars.iter().map(|bar| bar.spread.high).chain(mark).fold(f64::EPSILON, f64::max);
    let longest_number = bars.iter().map(|bar| number(bar.spread.median).len()).max().unwrap_or(0);
    let right = width - longest_number as i32 * (CHARACTER_WIDTH + 1) - 16;
    let x = |value: f64| left + (value.max(0.0) / largest * f64::from(right - left)) as i32;
    let notes = Vec::from_iter(notes.iter().flat_map(|note| wrap(note, width * 2 / 15)));

    let mut svg = String::new();
    {
        let size = (width as u32, (bottom + 8 + LINE * notes.len() as i32) as u32);
        let area = SVGBackend::with_string(&mut svg, size).into_drawing_area();
        let line = |from, to| area.draw(&PathElement::new([from, to], INK.stroke_width(2)));
        for ((text, size), middle) in heading.iter().zip((14..).step_by(24)) {
            area.draw_text(text, &font(*size, HPos::Left), (4, middle))?;
        }
        let tops = (header + row - BAR..).step_by(row as usize);
        for (Bar { label, spread, tone }, top) in bars.iter().zip(tops) {
            let (middle, low, high) = (top + BAR / 2, x(spread.low), x(spread.high));
            let corners = [(left, top + 3), (x(spread.median), top + BAR - 3)];
            area.draw(&Rectangle::new(corners, tone.colour().filled()))?;
            line((low, middle), (high, middle))?;
            for end in [low, high] {
                line((end, middle - 4), (end, middle + 4))?;
            }
            match layout {
                Layout::Wide => {
                    area.draw_text(label, &font(15, HPos::Right), (left - 8, middle))?
                }
                Layout::Narrow => {
                    area.draw_text(label, &font(15, HPos::Left), (left + 6, top - 7))?
                }
            }
            area.draw_text(&number(spread.median), &font(15, HPos::Left), (high + 8, middle))?;
        }
        for value in [0.0].into_iter().chain(mark) {
            area.draw(&PathElement::new([(x(value), header), (x(value), bottom)], INK))?;
        }
        for (note, middle) in notes.iter().zip((bottom + 16..).step_by(LINE as usize)) {
            area.draw_text(note, &font(14, HPos::Left), (4, middle))?;
        }
        area.present()?;
    }
    Ok(svg)
}

pub(super) fn font(size: i32, side: HPos) -> TextStyle<'static> {
    // Plotters scales a font's size down by about a fifth.
    let font = ("sans-serif", size * 5 / 4).into_font();
    font.color(&INK).pos(Pos::new(side, VPos::Center))
}

fn wrap(text: &str, most_characters: i32) -> Vec<String> {
    let mut lines: Vec<String> = Vec::new();
    for word in text.split(' ') {
        match lines.last_mut() {
            Some(line) if line.len() + word.len() < most_characters as usize => {
                *line += &format!(" {word}")
            }
            _ => lines.push(word.to_owned()),
        }
    }
    lines
}
