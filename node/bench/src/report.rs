//! Medians, spreads, and how they are printed.

use std::fmt;

use serde_json::{Value, json};

use crate::workload::Workload;

/// The costs of one subject's runs.
#[derive(Default)]
pub(crate) struct Runs(Vec<f64>);

impl Runs {
    pub(crate) fn add(&mut self, cost: f64) {
        self.0.insert(self.0.partition_point(|other| *other < cost), cost);
    }

    fn median(&self) -> Option<f64> {
        let (low, high) = (self.0.len().checked_sub(1)? / 2, self.0.len() / 2);
        Some(self.0[low].midpoint(self.0[high]))
    }
}

impl fmt::Display for Runs {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.median(), self.0.first(), self.0.last()) {
            (Some(median), Some(least), Some(most)) => {
                f.pad(&format!("{median:.0} ({least:.0}-{most:.0})"))
            }
            _ => f.pad("-"),
        }
    }
}

pub(crate) struct Row {
    pub(crate) workload: Workload,
    pub(crate) rust: Runs,
    pub(crate) otp: Runs,
}

impl Row {
    pub(crate) fn heading(otp: &str) -> String {
        format!("{:18} {:5} {:>24} {otp:>24} {:>9}", "workload", "unit", "Rust", "Rust/OTP")
    }

    pub(crate) fn json(&self) -> Value {
        let (rust, otp) = (self.rust.median(), self.otp.median());
        json!({ "workload": self.workload.to_string(), "rust": rust, "otp": otp })
    }
}

impl fmt::Display for Row {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { workload, rust, otp } = self;
        let ratio = rust.median().zip(otp.median()).map(|(rust, otp)| format!("{:.2}", rust / otp));
        let (unit, ratio) = (workload.unit(), ratio.as_deref().unwrap_or("-"));
        write!(f, "{workload:18} {unit:5} {rust:>24} {otp:>24} {ratio:>9}")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn runs_show_their_median_and_their_range() {
        let mut runs = Runs::default();
        assert_eq!(runs.to_string(), "-");
        [30.0, 10.0, 100.0].into_iter().for_each(|cost| runs.add(cost));
        assert_eq!(runs.to_string(), "30 (10-100)");
        runs.add(20.0);
        assert_eq!(runs.to_string(), "25 (10-100)");
    }
}
