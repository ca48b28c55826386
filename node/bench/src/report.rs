//! Medians, spreads, and how they are printed.

use std::collections::BTreeMap;
use std::fmt;

use clap::ValueEnum;
use serde_json::{Map, Value};

use crate::subject::Subject;
use crate::workload::Workload;

/// The costs of one subject's runs.
#[derive(Default)]
pub(crate) struct Runs(Vec<f64>);

impl Runs {
    pub(crate) fn add(&mut self, cost: f64) {
        self.0.insert(self.0.partition_point(|other| *other < cost), cost);
    }

    pub(crate) fn median(&self) -> Option<f64> {
        let (low, high) = (self.0.len().checked_sub(1)? / 2, self.0.len() / 2);
        Some(self.0[low].midpoint(self.0[high]))
    }

    /// How many times `other`'s median this one is.
    pub(crate) fn over(&self, other: &Self) -> Option<f64> {
        Some(self.median()? / other.median()?)
    }
}

impl fmt::Display for Runs {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (Some(median), Some(least), Some(most)) =
            (self.median(), self.0.first(), self.0.last())
        else {
            return f.pad("-");
        };
        let places = [100.0, 10.0].iter().filter(|limit| median < **limit).count();
        f.pad(&format!("{median:.places$} ({least:.places$}-{most:.places$})"))
    }
}

pub(crate) struct Row {
    pub(crate) workload: Workload,
    pub(crate) costs: BTreeMap<Subject, Runs>,
}

impl Row {
    /// A subject's cost divided by OTP's.
    pub(crate) fn ratio(&self, subject: Subject) -> Option<f64> {
        self.costs.get(&subject)?.over(self.costs.get(&Subject::Otp)?)
    }

    pub(crate) fn json(&self) -> Value {
        let median = |subject| self.costs.get(subject).and_then(Runs::median);
        let subjects = Subject::value_variants().iter().filter(|subject| !subject.is_floor());
        let costs = subjects.map(|subject| (subject.to_string(), median(subject).into()));
        let name = ("workload".to_owned(), self.workload.to_string().into());
        Map::from_iter([name].into_iter().chain(costs)).into()
    }
}

impl fmt::Display for Row {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{}, in {}", self.workload, self.workload.unit())?;
        self.costs.iter().try_for_each(|(&subject, runs)| {
            let ratio = self.ratio(subject).filter(|_| subject != Subject::Otp);
            let ratio = ratio.map(|ratio| format!(" {ratio:7.3} of OTP")).unwrap_or_default();
            writeln!(f, "  {subject:8} {runs:>28}{ratio}")
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn runs_show_their_median_and_their_range() {
        let mut runs = Runs::default();
        assert_eq!(runs.to_string(), "-");
        [300.0, 100.0, 1000.0].into_iter().for_each(|cost| runs.add(cost));
        assert_eq!(runs.to_string(), "300 (100-1000)");
        [2.0, 1.0, 2.5, 3.0, 4.0].into_iter().for_each(|cost| runs.add(cost));
        assert_eq!(runs.to_string(), "3.50 (1.00-1000.00)");
    }

    #[test]
    fn json_has_each_runtime_and_no_floor() {
        let costs = [Subject::Rust, Subject::Tcp].map(|subject| (subject, Runs(vec![2.0])));
        let expected = serde_json::json!({
            "workload": "backlog_2k", "rust": 2.0, "bytecode": null, "otp": null,
            "actix": null, "kameo": null, "ractor": null,
        });
        assert_eq!(Row { workload: Workload::Backlog2k, costs: costs.into() }.json(), expected);
    }
}
