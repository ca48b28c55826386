//! A module's instructions as text. Each line is made from an instruction's `Debug` form, so that a
//! new instruction needs nothing here.

use std::collections::BTreeMap;
use std::fmt::{self, Write};

use foldhash::HashMap;
use trapline_term::heap::Slot;

use crate::file::Mfa;
use crate::vm::{Choices, Instruction, Label, Module, Src};

/// The instructions that a `.beam` file is translated to, which print as a listing.
pub struct Listing {
    module: Module,
    /// What each instruction that is gone to is called, by its index.
    names: HashMap<usize, String>,
}

impl Listing {
    pub(crate) fn new(module: Module) -> Self {
        let mut targets = BTreeMap::<usize, Option<Mfa>>::new();
        for instruction in &module.code {
            let text = describe(instruction);
            let indices = pieces(&text).filter_map(|(_, address)| module.index_of(address?));
            targets.extend(indices.map(|index| (index, None)));
        }
        // A function is entered just after the instruction that fails its clauses.
        targets.extend(module.functions.iter().map(|&(index, name)| (index + 1, Some(name))));
        let mut count = 0;
        let mut name = |function: Option<Mfa>| match function {
            Some(Mfa { function, arity, .. }) => format!("{function:?}/{arity}"),
            None => {
                count += 1;
                format!("L{count}")
            }
        };
        Self {
            names: targets.into_iter().map(|(at, function)| (at, name(function))).collect(),
            module,
        }
    }

    /// Writes an instruction with the names of its labels.
    fn write(&self, instruction: &Instruction, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (text, address) in pieces(&describe(instruction)) {
            match address.map(|address| self.names.get(&self.module.index_of(address)?)) {
                Some(Some(name)) => f.write_str(name)?,
                Some(None) if matches!(instruction, Instruction::Jump { .. }) => {
                    f.write_str("bif")?;
                }
                _ => f.write_str(text)?,
            }
        }
        Ok(())
    }
}

impl fmt::Display for Listing {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Module { name, code, functions, lines, sources, exports, .. } = &self.module;
        writeln!(f, "module {name:?}, md5 {:032x}", self.module.uniq())?;
        let (mut functions, mut lines) = (functions.iter().peekable(), lines.iter().peekable());
        let mut shown = None;
        // The last instruction only keeps a process from running off the end.
        for (at, instruction) in code[..code.len().saturating_sub(1)].iter().enumerate() {
            if let Some((_, function)) = functions.next_if(|(start, _)| *start == at) {
                let note = if exports.contains_key(function) { ", exported" } else { "" };
                writeln!(f, "\nfunction {function}{note}")?;
                shown = None;
            }
            if let Some(name) = self.names.get(&at) {
                writeln!(f, "  {name}:")?;
            }
            f.write_str("    ")?;
            self.write(instruction, f)?;
            let source_line =
                std::iter::from_fn(|| lines.next_if(|(start, _)| *start <= at)).last();
            if let Some(&(_, source_line)) =
                source_line.filter(|(_, it)| it.line > 0 && shown != Some(*it))
            {
                write!(
                    f,
                    "  % {}:{}",
                    sources[source_line.source as usize].escape_debug(),
                    source_line.line
                )?;
                shown = Some(source_line);
            }
            writeln!(f)?;
        }
        Ok(())
    }
}

impl fmt::Debug for Listing {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Listing({:?})", self.module.name)
    }
}

/// An instruction as `snake_case field: value, ...`, with addresses for labels.
fn describe(instruction: &Instruction) -> String {
    let debug = match instruction {
        Instruction::Select { src, choices, fail } => {
            let choices = cases(choices, |word| format!("{:?}", Src(Slot::of_word_value(word))));
            format!("Select {{ src: {src:?}, {choices}, fail: {fail:?} }}")
        }
        Instruction::SelectSize { tuple, choices, fail } => {
            let choices = cases(choices, |size| size.to_string());
            format!("SelectSize {{ tuple: {tuple:?}, {choices}, fail: {fail:?} }}")
        }
        Instruction::Fail { tag, value } => {
            let value = value.map(|value| format!(", value: {value:?}")).unwrap_or_default();
            format!("Fail {{ tag: {tag:?}{value} }}")
        }
        Instruction::Reraise { class, reason, trace } => {
            let class = class.map(|class| format!("class: {class:?}, ")).unwrap_or_default();
            format!("Reraise {{ {class}reason: {reason:?}, trace: {trace:?} }}")
        }
        _ => format!("{instruction:?}"),
    };
    let (name, fields) = debug.split_once(" { ").unwrap_or((&debug, ""));
    let mut text = String::new();
    for letter in name.chars() {
        text.extend((letter.is_uppercase() && !text.is_empty()).then_some('_'));
        text.push(letter.to_ascii_lowercase());
    }
    if let Some(fields) = fields.strip_suffix(" }") {
        let _ = write!(text, "{:1$} {fields}", "", 16_usize.saturating_sub(text.len()));
    }
    text
}

fn cases(choices: &Choices, show: impl Fn(u64) -> String) -> String {
    let simple = choices.simple.iter().map(|&(key, to)| format!("{} => {to:?}", show(key)));
    let boxed = choices.boxed.iter().map(|(value, to)| format!("{value:?} => {to:?}"));
    format!("cases: [{}]", simple.chain(boxed).collect::<Vec<_>>().join(", "))
}

/// Cuts a text into pieces, each with the address that it is if it looks like one.
fn pieces(mut rest: &str) -> impl Iterator<Item = (&str, Option<Label>)> {
    std::iter::from_fn(move || {
        let len = match rest.strip_prefix('@') {
            Some(digits) => 1 + digits.bytes().take_while(u8::is_ascii_hexdigit).count(),
            None => rest.find('@').unwrap_or(rest.len()),
        };
        let piece;
        (piece, rest) = rest.split_at(len);
        let digits = piece.strip_prefix('@');
        let address = digits.and_then(|digits| usize::from_str_radix(digits, 16).ok());
        (len > 0).then_some((piece, address.map(Label)))
    })
}
