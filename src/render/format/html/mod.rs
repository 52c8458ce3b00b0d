//! Self-contained HTML pages. Templates escape every value; only a chart's own SVG goes in as markup.

mod chart;
mod values;

use std::io::Write;

use anyhow::Result;
use base64::prelude::{BASE64_STANDARD, Engine};
use flate2::Compression;
use flate2::write::ZlibEncoder;
use minijinja::{Environment, UndefinedBehavior, Value, context};

pub use self::chart::{Chart, Series, Unit};
use crate::render::Document;

macro_rules! templates {
    ($($name:literal),*) => { [$(($name, include_str!(concat!("templates/", $name)))),*] };
}

/// A page of charts above a document.
pub fn page(title: &str, charts: &[Chart], document: &Document) -> Result<String> {
    let charts = charts.iter().map(Chart::figure).collect::<Result<Value>>()?;
    render("page.html", context! { title => title, charts => charts, document => document })
}

/// Data for a page's script: its JSON, deflated and in base64.
pub fn packed(data: &impl serde::Serialize) -> Result<String> {
    let mut encoder = ZlibEncoder::new(vec![], Compression::new(4));
    encoder.write_all(&serde_json::to_vec(data)?)?;
    Ok(BASE64_STANDARD.encode(encoder.finish()?))
}

/// Fills one of the files in `templates/`.
pub fn render(template: &str, values: Value) -> Result<String> {
    let mut environment = Environment::new();
    environment.set_undefined_behavior(UndefinedBehavior::SemiStrict);
    let shared = templates!["base.html", "base.css", "parts.html", "page.html"];
    let report = templates!["report.html", "report.css", "address.js", "tests.js", "report.js", "incident.html"];
    for (name, source) in shared.into_iter().chain(report) {
        environment.add_template(name, source)?;
    }
    Ok(environment.get_template(template)?.render(values)?)
}
