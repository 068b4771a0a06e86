//! Line charts of a sweep: one panel for each figure, in the bar charts' colours.

use anyhow::Result;
use plotters::coord::Shift;
use plotters::element::DashedPathElement;
use plotters::prelude::*;
use plotters::style::text_anchor::HPos;

use super::chart::{BLUE_INK, INK, Layout, ORANGE_INK, font};
use crate::figure::number;

const PANEL_HEIGHT: i32 = 270;
const LEGEND_ROW: i32 = 22;
/// Room in a panel for its title, and for the labels of its axes.
const TOP: i32 = 40;
const LEFT: i32 = 82;
const RIGHT: i32 = 28;
const BOTTOM: i32 = 50;
/// In the order of the lines. Each has its own dashes too, for those who cannot tell colours apart.
const STYLES: [(RGBColor, Option<i32>); 5] = [
    (ORANGE_INK, None),
    (BLUE_INK, Some(10)),
    (RGBColor(0x2e, 0xa0, 0x6b), Some(5)),
    (INK, Some(2)),
    (RGBColor(0xc2, 0x5b, 0xb8), Some(16)),
];

type Area<'a> = DrawingArea<SVGBackend<'a>, Shift>;

pub(super) struct Panel {
    pub(super) title: String,
    /// For latencies, which span several powers of ten.
    pub(super) is_logarithmic: bool,
    /// For each line, its value at each place along the axis.
    pub(super) lines: Vec<Vec<Option<f64>>>,
}

/// The places are evenly spaced, whatever their labels say.
pub(super) struct Axis<'a> {
    pub(super) title: &'a str,
    pub(super) places: Vec<String>,
}

pub(super) fn panels(
    names: &[&str],
    axis: &Axis,
    panels: &[Panel],
    layout: Layout,
) -> Result<String> {
    let (width, columns) = if layout == Layout::Wide { (700, 2) } else { (400, 1) };
    let place = |index: usize, top: i32, height: i32| {
        let (column, row) = (index as i32 % columns, index as i32 / columns);
        (column * width / columns, top + row * height)
    };
    let rows = |count: usize| count.div_ceil(columns as usize) as i32;
    let legend = rows(names.len()) * LEGEND_ROW + 8;

    let mut svg = String::new();
    {
        let size = (width as u32, (legend + rows(panels.len()) * PANEL_HEIGHT) as u32);
        let area = SVGBackend::with_string(&mut svg, size).into_drawing_area();
        for (index, name) in names.iter().enumerate() {
            let (x, y) = place(index, 14, LEGEND_ROW);
            draw_line(&area, index, vec![(x + 6, y), (x + 50, y)])?;
            area.draw_text(name, &font(15, HPos::Left), (x + 60, y))?;
        }
        for (index, panel) in panels.iter().enumerate() {
            draw_panel(&area, panel, axis, place(index, legend, PANEL_HEIGHT), width / columns)?;
        }
        area.present()?;
    }
    Ok(svg)
}

fn draw_panel(area: &Area, panel: &Panel, axis: &Axis, at: (i32, i32), width: i32) -> Result<()> {
    let (left, right) = (at.0 + LEFT, at.0 + width - RIGHT);
    let (top, bottom) = (at.1 + TOP, at.1 + PANEL_HEIGHT - BOTTOM);
    let ticks = ticks(panel);
    let scale = |value: f64| if panel.is_logarithmic { value.log10() } else { value };
    let (low, high) = (scale(ticks[0]), scale(ticks[ticks.len() - 1]));
    let y = |value| bottom - ((scale(value) - low) / (high - low) * f64::from(bottom - top)) as i32;
    let x = |place: usize| left + (right - left) * place as i32 / (axis.places.len() as i32 - 1);

    area.draw_text(&panel.title, &font(16, HPos::Left), (at.0 + 4, at.1 + 16))?;
    for tick in ticks.iter().copied() {
        area.draw(&PathElement::new([(left, y(tick)), (right, y(tick))], INK.mix(0.25)))?;
        let label = if tick < 1000.0 { tick.to_string() } else { number(tick) };
        area.draw_text(&label, &font(14, HPos::Right), (left - 6, y(tick)))?;
    }
    for (place, label) in axis.places.iter().enumerate() {
        area.draw_text(label, &font(14, HPos::Center), (x(place), bottom + 14))?;
    }
    area.draw_text(axis.title, &font(14, HPos::Center), ((left + right) / 2, bottom + 34))?;
    // The first line is drawn last, so that nothing hides it.
    for (index, values) in panel.lines.iter().enumerate().rev() {
        let points =
            values.iter().enumerate().filter_map(|(place, it)| Some((x(place), y((*it)?))));
        draw_line(area, index, points.collect())?;
    }
    Ok(())
}

fn draw_line(area: &Area, index: usize, points: Vec<(i32, i32)>) -> Result<()> {
    let (colour, dash) = STYLES[index % STYLES.len()];
    match dash {
        Some(dash) => area.draw(&DashedPathElement::new(points, dash, 3, colour.stroke_width(2))),
        None => area.draw(&PathElement::new(points, colour.stroke_width(3))),
    }?;
    Ok(())
}

/// Round numbers that enclose every value. There are at least two.
fn ticks(panel: &Panel) -> Vec<f64> {
    let values = || panel.lines.iter().flatten().flatten().copied();
    let largest = values().fold(1.0, f64::max);
    if panel.is_logarithmic {
        let lowest = values().fold(largest, f64::min).log10().floor() as i32;
        let highest = (largest.log10().ceil() as i32).max(lowest + 1);
        return (lowest..=highest).map(|power| 10f64.powi(power)).collect();
    }
    let mut steps = (0..).flat_map(|power| [1.0, 2.0, 5.0].map(|it| it * 10f64.powi(power)));
    let step = steps.find(|step| step * 5.0 >= largest).expect("the steps grow without end");
    (0..=(largest / step).ceil() as u32).map(|count| f64::from(count) * step).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_ticks_are_round_and_enclose_every_value() {
        let ticks = |is_logarithmic, values: &[f64]| {
            let lines = vec![values.iter().copied().map(Some).collect()];
            ticks(&Panel { title: String::new(), is_logarithmic, lines })
        };
        assert_eq!(ticks(false, &[3.0, 131.0]), [0.0, 50.0, 100.0, 150.0]);
        assert_eq!(ticks(true, &[31.0, 4200.0]), [10.0, 100.0, 1000.0, 10_000.0]);
        assert_eq!(ticks(true, &[100.0]), [100.0, 1000.0]);
        assert_eq!(ticks(false, &[]), [0.0, 1.0]);
    }
}
