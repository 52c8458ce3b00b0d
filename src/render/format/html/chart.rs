//! Values over time, as an inline SVG figure that takes its colours from the page.

use std::ops::Range;

use anyhow::Result;
use minijinja::{Value, context};
use plotters::coord::ranged1d::{DefaultFormatting, KeyPointHint};
use plotters::coord::types::{RangedCoordf64, RangedCoordi64};
use plotters::prelude::*;

use crate::model::metric::{SECONDS, significant};
use crate::model::{DAY, HOUR, Time, words};

const SIZE: (u32, u32) = (640, 240);
const SPARK_SIZE: (u32, u32) = (120, 36);
/// Values that all lie within this share of the largest get an axis of their own range.
const NARROW: f64 = 0.2;
/// How many line styles the style sheet defines for series.
const LOOKS: usize = 6;
/// Plotters knows only colours, so each part is drawn in a placeholder that then becomes this CSS class.
const PARTS: [&str; 12] = ["s0", "s1", "s2", "s3", "s4", "s5", "grid", "axis", "label", "band", "mark", "key"];

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Unit {
    /// From 0 to 1.
    #[default]
    Share,
    Seconds,
    /// Any other number. Its axis need not begin at zero.
    Plain,
}

#[derive(Clone, Debug, Default)]
pub struct Series {
    pub name: String,
    /// In order of time.
    pub points: Vec<(Time, f64)>,
}

#[derive(Clone, Debug, Default)]
pub struct Chart {
    pub title: String,
    pub unit: Unit,
    /// The first is emphasised. Line styles repeat after the sixth.
    pub series: Vec<Series>,
    /// When the change began.
    pub band: Option<(Time, Time)>,
    /// Payloads, as ticks on the time axis.
    pub marks: Vec<Time>,
    /// What the legend calls one of them.
    pub mark_name: &'static str,
    /// One moment that gets a line of its own, and its name in the legend.
    pub key: Option<(Time, String)>,
}

impl Chart {
    /// The argument of the `figure` macro. It is the template's `none` if there are no points.
    pub fn figure(&self) -> Result<Value> {
        let times = || self.series.iter().flat_map(|series| &series.points).map(|point| point.0.0);
        let (Some(first), Some(last)) = (times().min(), times().max()) else { return Ok(Value::from(())) };
        let first = self.band.map_or(first, |band| first.min(band.0.0));
        let span = first..last.max(first + HOUR) + 1;
        let drawn = self.series.iter().enumerate().filter(|(_, series)| !series.points.is_empty());
        let legend =
            drawn.map(|(place, series)| context! { name => series.name.as_str(), look => PARTS[place % LOOKS] });
        Ok(context! {
            title => self.title.as_str(),
            legend => Value::from_iter(legend),
            band => self.band.is_some(),
            marks => self.marks.iter().any(|mark| span.contains(&mark.0)).then_some(self.mark_name),
            key => self.key.as_ref().filter(|key| span.contains(&key.0.0)).map(|key| key.1.as_str()),
            spark => Value::from_safe_string(self.spark(span.clone())?),
            svg => Value::from_safe_string(self.svg(span)?),
        })
    }

    /// The lowest and the highest value that the axis must show. It leaves zero out only where that would hide the change.
    fn bounds(&self) -> (f64, f64) {
        let values = || self.series.iter().flat_map(|series| &series.points).map(|point| point.1);
        let (low, high) = (values().fold(f64::MAX, f64::min), values().fold(f64::MIN, f64::max));
        match self.unit {
            Unit::Share => (0.0, 1.0),
            _ if low < high && high - low < NARROW * high.abs().max(low.abs()) => (low, high),
            _ => (low.min(0.0), high.max(0.0)),
        }
    }

    /// The first series alone, small and without labels.
    fn spark(&self, span: Range<i64>) -> Result<String> {
        let (bottom, top) = self.bounds();
        let mut svg = String::new();
        {
            let area = SVGBackend::with_string(&mut svg, SPARK_SIZE).into_drawing_area();
            let mut plot = ChartBuilder::on(&area)
                .margin(4)
                .build_cartesian_2d(span, bottom..if top > bottom { top } else { bottom + 1.0 })?;
            let points = self.series.iter().take(1).flat_map(|series| &series.points);
            plot.draw_series(LineSeries::new(points.map(|&(time, value)| (time.0, value)), paint("s0")))?;
            area.present()?;
        }
        Ok(with_classes(svg))
    }

    fn svg(&self, span: Range<i64>) -> Result<String> {
        let (lowest, highest) = self.bounds();
        let (step, label) = self.unit.scale(lowest, highest);
        let bottom = (lowest / step).floor() * step;
        let steps = if self.unit == Unit::Share { 4 } else { ((highest - bottom) / step) as usize + 1 };
        let top = bottom + step * steps as f64;
        let tick = time_step(span.end - span.start);
        let ticks = (span.start / tick + 1..=span.end / tick).map(|index| index * tick).collect();
        let format = if tick < DAY { "%-d %b %Hh" } else { "%-d %b" };
        let times = RangedCoordi64::from(span.clone()).with_key_points(ticks);
        let levels =
            Levels(RangedCoordf64::from(bottom..top), (0..=steps).map(|index| bottom + index as f64 * step).collect());

        let mut svg = String::new();
        {
            let area = SVGBackend::with_string(&mut svg, SIZE).into_drawing_area();
            let mut plot = ChartBuilder::on(&area)
                .margin_top(12)
                .margin_right(26)
                .x_label_area_size(30)
                .y_label_area_size(if self.unit == Unit::Share { 60 } else { 76 })
                .build_cartesian_2d(times, levels)?;
            plot.configure_mesh()
                .disable_x_mesh()
                .light_line_style(TRANSPARENT)
                .bold_line_style(paint("grid"))
                .axis_style(paint("axis"))
                .label_style(("sans-serif", 15, &paint("label")))
                .x_label_formatter(&|&time| Time(time).utc().format(format).to_string())
                .y_label_formatter(&|&value| label(value))
                .draw()?;
            let band = self.band.map(|(from, to)| [(from.0, top), (to.0.min(span.end), bottom)]);
            plot.draw_series(band.map(|corners| Rectangle::new(corners, paint("band").filled())))?;
            let upright = |time: Time, height: f64, part| {
                span.contains(&time.0).then(|| PathElement::new([(time.0, bottom), (time.0, height)], paint(part)))
            };
            plot.draw_series(
                self.marks.iter().filter_map(|&mark| upright(mark, bottom + (top - bottom) / 28.0, "mark")),
            )?;
            plot.draw_series(self.key.iter().filter_map(|key| upright(key.0, top, "key")))?;
            for (place, series) in self.series.iter().enumerate().rev() {
                let colour = paint(PARTS[place % LOOKS]);
                let mut points = series.points.iter().map(|&(time, value)| (time.0, value));
                plot.draw_series(LineSeries::new(points.clone(), colour))?;
                plot.draw_series(points.next_back().map(|point| Circle::new(point, 3, colour.filled())))?;
            }
            area.present()?;
        }
        Ok(with_classes(svg))
    }
}

impl Unit {
    /// The one for a metric with this unit.
    pub fn named(unit: Option<&str>) -> Unit {
        if unit == Some(SECONDS) { Unit::Seconds } else { Unit::Plain }
    }

    /// The distance between grid lines, and a function that labels a value.
    fn scale(self, lowest: f64, highest: f64) -> (f64, Box<dyn Fn(f64) -> String>) {
        if self == Unit::Share {
            return (0.25, Box::new(words::percent));
        }
        let (unit, name) = match highest.max(-lowest) {
            1e9.. if self == Unit::Plain => (1e9, "G"),
            1e6.. if self == Unit::Plain => (1e6, "M"),
            1e4.. if self == Unit::Plain => (1e3, "k"),
            _ if self == Unit::Plain => (1.0, ""),
            ..0.5 => (0.001, "ms"),
            ..240.0 => (1.0, "s"),
            ..14_400.0 => (60.0, "min"),
            _ => (3600.0, "h"),
        };
        let least = if highest > lowest { (highest - lowest) / unit / 4.5 } else { 1.0 };
        let power = 10_f64.powf(least.log10().floor());
        let step = [1.0, 2.0, 5.0].into_iter().find(|factor| factor * power >= least).unwrap_or(10.0) * power;
        (step * unit, Box::new(move |value| format!("{} {name}", significant((value / unit / step).round() * step, 6))))
    }
}

/// A value axis with grid lines at the given levels.
struct Levels(RangedCoordf64, Vec<f64>);

impl Ranged for Levels {
    type FormatOption = DefaultFormatting;
    type ValueType = f64;

    fn map(&self, value: &f64, limit: (i32, i32)) -> i32 {
        self.0.map(value, limit)
    }

    fn key_points<Hint: KeyPointHint>(&self, _: Hint) -> Vec<f64> {
        self.1.clone()
    }

    fn range(&self) -> Range<f64> {
        self.0.range()
    }
}

/// The distance between ticks on the time axis: whole hours or days, far enough apart for the labels to fit a phone.
fn time_step(span: i64) -> i64 {
    let hours = [1, 3, 6, 12].map(|hours| hours * HOUR).into_iter().find(|step| span <= step * 4);
    hours.unwrap_or((span / 6 / DAY + 1) * DAY)
}

fn paint(part: &str) -> RGBColor {
    RGBColor(0, 0, PARTS.iter().position(|&known| known == part).unwrap_or_default() as u8 + 1)
}

fn with_classes(mut svg: String) -> String {
    for part in PARTS {
        for attribute in ["stroke", "fill"] {
            let placeholder = format!("{attribute}=\"#0000{:02X}\"", paint(part).2);
            svg = svg.replace(&placeholder, &format!("class=\"{part}\""));
        }
    }
    svg.replace(" opacity=\"1\"", "").replace(" stroke-width=\"1\"", "")
}
