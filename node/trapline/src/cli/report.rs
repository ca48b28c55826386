//! The tables that `status`, `ps` and `entities` print. They are made from JSON, so a newer node's extra keys
//! do no harm.

use std::iter;

use serde_json::Value;

use crate::escape::one_line;

/// The heading of each column of `ps`, and the key that it shows.
const COLUMNS: [(&str, &str); 10] = [
    ("PID", "pid"),
    ("NAME", "name"),
    ("FUNCTION", "function"),
    ("STATUS", "status"),
    ("WAITING_FOR", "waiting_for"),
    ("PRIORITY", "priority"),
    ("REDUCTIONS", "reductions"),
    ("QUEUE", "queue_len"),
    ("MEMORY", "memory"),
    ("LABEL", "label"),
];

type ProcessRow = [String; COLUMNS.len()];

pub(super) fn status(status: &Value) -> impl Iterator<Item = String> {
    let mut entries: Vec<_> = status.as_object().into_iter().flatten().collect();
    entries.sort_by_key(|&(key, _)| (key != "name", key != "peers", key != "erlang_peers", key));
    aligned(entries.into_iter().map(|(key, value)| [one_line(key), cell(value)]).collect())
}

pub(super) fn process_row(process: &Value) -> ProcessRow {
    COLUMNS.map(|(_, key)| cell(&process[key]))
}

pub(super) fn processes(rows: Vec<ProcessRow>) -> impl Iterator<Item = String> {
    aligned(iter::once(COLUMNS.map(|(heading, _)| heading.to_owned())).chain(rows).collect())
}

/// A row for each object, under the `keys` in capitals.
pub(super) fn table<const N: usize>(
    keys: [&str; N],
    objects: &[Value],
) -> impl Iterator<Item = String> {
    let rows = objects.iter().map(|object| keys.map(|key| cell(&object[key])));
    aligned(iter::once(keys.map(str::to_uppercase)).chain(rows).collect())
}

fn cell(value: &Value) -> String {
    match value {
        Value::Null => "-".to_owned(),
        Value::String(text) => one_line(text),
        Value::Array(items) if items.is_empty() => "-".to_owned(),
        Value::Array(items) => items.iter().map(cell).collect::<Vec<_>>().join(" "),
        other => other.to_string(),
    }
}

fn aligned<const N: usize>(rows: Vec<[String; N]>) -> impl Iterator<Item = String> {
    let width = |cell: &str| cell.chars().count();
    let widths: [usize; N] =
        std::array::from_fn(|column| rows.iter().map(|row| width(&row[column])).max().unwrap_or(0));
    rows.into_iter().map(move |row| {
        let mut line = String::new();
        for (cell, column_width) in row.iter().zip(widths) {
            line.push_str(cell);
            line.extend(iter::repeat_n(' ', column_width - width(cell) + 2));
        }
        line.trim_end().to_owned()
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_label_is_the_last_column_and_stays_text() {
        let row = process_row(&json!({ "label": "carts/a b\n\x1b[2J" }));
        let lines: Vec<_> = processes(vec![row]).collect();
        assert!(lines[0].ends_with("LABEL") && lines[1].ends_with(r"  carts/a b\n\u001b[2J"));
    }

    #[test]
    fn status_leads_with_the_name_and_shows_keys_it_does_not_know() {
        let report = json!({ "added_later": [], "peers": ["b@h", "c@h"], "name": "a\x1b" });
        let lines: Vec<_> = status(&report).collect();
        assert_eq!(lines, [r"name         a\u001b", "peers        b@h c@h", "added_later  -"]);
    }
}
