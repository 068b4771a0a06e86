//! A results file as the book quotes it.

use std::path::Path;

use anyhow::{Context, Result};

use super::chart::Layout;
use super::{ablation, files};
use crate::figure::{Figure, number};
use crate::results::{Entry, Experiment, Results};
use crate::statistics::Spread;

/// The tables, charts and single figures of one run.
pub struct Published {
    results: Results,
    files: Vec<(String, String)>,
    narrow_files: Vec<(String, String)>,
}

impl Published {
    /// Reads a results file.
    pub fn open(file: &Path) -> Result<Self> {
        let results = Results::read(file)?;
        let narrow_files = files(&results, Layout::Narrow)?;
        Ok(Self { files: files(&results, Layout::Wide)?, narrow_files, results })
    }

    /// Adds the workloads of another run that this one lacks. Its machine is described in the table
    /// `machine-NAME`, and its verdicts are in `targets-NAME`.
    pub fn add(&mut self, name: &str, file: &Path) -> Result<()> {
        let other = Self::open(file)?;
        for table in ["machine", "targets"] {
            let text = other.file(&format!("{table}.md"))?.to_owned();
            self.files.push((format!("{table}-{name}.md"), text));
        }
        // Each is found by the first of its name, so what was there stays in force.
        self.files.extend(other.files);
        self.narrow_files.extend(other.narrow_files);
        self.results.comparisons.extend(other.results.comparisons);
        Ok(())
    }

    /// The name of the processor that it was measured on.
    pub fn processor(&self) -> &str {
        &self.results.machine.processor
    }

    /// A table or a chart, by the name of the file that `cargo course bench` would give it.
    pub fn file(&self, name: &str) -> Result<&str> {
        named(&self.files, name)
    }

    /// The same chart, drawn for a phone.
    pub fn narrow_chart(&self, name: &str) -> Result<&str> {
        named(&self.narrow_files, name)
    }

    /// One server's median of a figure, such as `cpu` or `system-calls`.
    pub fn value(&self, workload: &str, server: &str, figure: &str) -> Result<String> {
        let spread = figure_named(figure)?.spread(entry(self.comparison(workload)?, server)?);
        Ok(number(spread.context("that was not measured")?.median))
    }

    /// The workload's main figure for `server`, as a multiple of that for `other`.
    pub fn ratio(&self, workload: &str, server: &str, other: &str) -> Result<String> {
        let experiment = self.comparison(workload)?;
        times(experiment.headline.ratio(entry(experiment, server)?, entry(experiment, other)?))
    }

    /// The same, for another of its figures.
    pub fn ratio_of(&self, figure: &str, workload: &str, servers: [&str; 2]) -> Result<String> {
        let experiment = self.comparison(workload)?;
        let [server, other] = servers.map(|server| entry(experiment, server));
        times(figure_named(figure)?.ratio(server?, other?))
    }

    /// The main figure of a row of the ablation, as a multiple of its baseline's.
    pub fn worth(&self, workload: &str, change: &str) -> Result<String> {
        let (experiment, baseline, changed) = self.row(workload, change)?;
        times(experiment.headline.ratio(changed, baseline))
    }

    /// The same, for another of its figures.
    pub fn worth_in(&self, figure: &str, workload: &str, change: &str) -> Result<String> {
        let (_, baseline, changed) = self.row(workload, change)?;
        times(figure_named(figure)?.ratio(changed, baseline))
    }

    fn row(&self, workload: &str, change: &str) -> Result<(&Experiment, &Entry, &Entry)> {
        let mut rows = ablation::rows(&self.results.ablations).into_iter();
        let row = rows.find(|(it, _, row)| it.workload == workload && row.name == change);
        row.context("the ablation has no such row")
    }

    fn comparison(&self, workload: &str) -> Result<&Experiment> {
        let found = self.results.comparisons.iter().find(|it| it.workload == workload);
        found.with_context(|| format!("the results have no workload {workload}"))
    }
}

fn figure_named(name: &str) -> Result<Figure> {
    Ok(serde_json::from_value(name.into())?)
}

fn named<'a>(files: &'a [(String, String)], name: &str) -> Result<&'a str> {
    let found = files.iter().find(|file| file.0 == name);
    Ok(&found.with_context(|| format!("the results have no {name}"))?.1)
}

fn entry<'a>(experiment: &'a Experiment, server: &str) -> Result<&'a Entry> {
    experiment.entry(server).with_context(|| format!("{server} has no result there"))
}

fn times(ratio: Option<Spread>) -> Result<String> {
    let ratio = ratio.context("that was not measured")?;
    let doubt = if ratio.differs_from(1.0) { "" } else { " (within the noise)" };
    Ok(format!("{}×{doubt}", number(ratio.median)))
}
