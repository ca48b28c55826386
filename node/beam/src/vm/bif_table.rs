//! The table in which a BIF is found by its name, and the stubs by which it is applied like any
//! other function.

use std::sync::LazyLock;

use foldhash::{HashMap, HashSet};
use trapline_builtins::guards;
use trapline_term::{Atom, atom, atoms};

use super::bif::{Bif, Body, Declaration};
use super::exported::exported;
use super::instruction::Instruction::{self, *};
use super::instruction::{Label, Reg};
use crate::file::Mfa;

/// Every BIF of this program, for every node in it.
struct BifTable {
    /// The code that an `apply` of each BIF runs. That of most starts with the call of a [`Bif`].
    stubs: HashMap<Mfa, Box<[Instruction]>>,
    modules: HashSet<Atom>,
    /// Those of the modules that are not OTP's.
    own_modules: HashSet<Atom>,
}

static TABLE: LazyLock<BifTable> = LazyLock::new(|| {
    // Of two with the same name the later stays, so a user's function replaces no built-in.
    let all = exported().leak().iter().chain(guard_functions().leak().iter());
    let all = all.chain(inventory::iter::<Declaration>().flat_map(|it| it.bifs));
    let stubs = all.map(|bif| (name_of(bif), [call(bif), RETURN].into()));
    let stubs: HashMap<_, _> = stubs.chain(control()).collect();
    let modules: HashSet<_> = stubs.keys().map(|name| name.module).collect();
    let declared = inventory::iter::<Declaration>().filter_map(|it| Some(it.bifs.first()?.module));
    let otps: HashSet<_> = declared.filter(|module| !module.starts_with("trapline")).collect();
    let own_modules = modules.iter().copied().filter(|it| !otps.contains(it.as_str())).collect();
    BifTable { stubs, modules, own_modules }
});

fn guard_functions() -> Vec<Bif> {
    let bif = |&(function, arity, body)| Bif {
        module: "erlang",
        function,
        arity,
        body: Body::Guard(body),
    };
    guards::ALL.iter().map(bif).collect()
}

const RETURN: Instruction = Return { frame: 0 };

fn call(bif: &'static Bif) -> Instruction {
    Instruction::CallBif { bif, first: 0, fail: Label::NONE }
}

fn name_of(bif: &Bif) -> Mfa {
    let [module, function] = bif.name();
    Mfa { module, function, arity: bif.arity }
}

/// The built-ins that decide where a process goes next. A Rust function cannot, so they are
/// instructions.
fn control() -> [(Mfa, Box<[Instruction]>); 5] {
    let give = |value: Atom| Load { value: value.into(), dst: Reg::x(0) };
    let erlang = |function, arity| Mfa { module: atom!("erlang"), function, arity };
    [
        (erlang(atom!("apply"), 2), [ApplyFun].into()),
        (erlang(atom!("apply"), 3), [Apply].into()),
        (
            erlang(atom!("hibernate"), 0),
            [Hibernate { dropped: false }, give(atoms::OK), RETURN].into(),
        ),
        (erlang(atom!("hibernate"), 3), [Hibernate { dropped: true }, Apply].into()),
        (
            erlang(atom!("garbage_collect"), 0),
            [Collect { live: 0, full: true }, give(atoms::TRUE), RETURN].into(),
        ),
    ]
}

pub(crate) fn find(name: Mfa) -> Option<&'static Bif> {
    match TABLE.stubs.get(&name)?[0] {
        Instruction::CallBif { bif, .. } => Some(bif),
        _ => None,
    }
}

/// The address of a BIF's stub.
pub(crate) fn entry(name: Mfa) -> Option<Label> {
    TABLE.stubs.get(&name).map(|stub| Label::of(stub.as_ptr()))
}

pub(crate) fn has_module(name: Atom) -> bool {
    TABLE.modules.contains(&name)
}

/// Whether this is one of OTP's modules that the node has built-ins for, and not a user's.
pub(crate) fn serves(module: Atom) -> bool {
    has_module(module) && !is_own_module(module)
}

/// Whether a module is Trapline's, or has functions that the program exports.
pub(crate) fn is_own_module(name: Atom) -> bool {
    TABLE.own_modules.contains(&name)
}

/// The names of all BIFs.
pub(crate) fn functions() -> impl Iterator<Item = Mfa> {
    TABLE.stubs.keys().copied()
}

/// The modules that have BIFs.
pub(crate) fn modules() -> impl Iterator<Item = Atom> {
    TABLE.modules.iter().copied()
}

/// Where a process's first function returns to.
pub(crate) fn finish() -> Label {
    static FINISH: Instruction = Finish;
    Label::of(&FINISH)
}

/// The code that takes the arguments of `apply/2` or `apply/3` for a function that isn't loaded. It
/// has them resolved by `trapline:resolve` to a tuple, and applies what that holds.
pub(crate) fn resolver(arity: u8) -> Label {
    static RESOLVERS: LazyLock<[Box<[Instruction]>; 2]> = LazyLock::new(|| {
        [(2, ApplyFun), (3, Apply)].map(|(arity, apply)| {
            let bif = find(Mfa { module: atom!("trapline"), function: atom!("resolve"), arity });
            let unpack = |index| GetElement { tuple: Reg::x(0), index, dst: Reg::x(index as u16) };
            let unpack = (0..arity.into()).rev().map(unpack);
            bif.map(call).into_iter().chain(unpack).chain([apply]).collect()
        })
    });
    Label::of(RESOLVERS[usize::from(arity) - 2].as_ptr())
}

/// The code that applies the tuple `{Module, Function, Args}`.
pub(crate) fn applier() -> Label {
    // The resolver's first instruction calls `trapline:resolve`, and the rest applies its result.
    resolver(3).offset(1)
}

#[cfg(test)]
mod tests {
    use super::*;

    const HEADER: &str = "\
# Every built-in, and the file under node/ that declares it.
# Generated. To renew it: RENEW=1 scripts/test the_index_of_bifs

";

    /// Each declaration, as `module:function/arity` and its file.
    fn declared() -> Vec<(String, &'static str)> {
        let each =
            |it: &'static Declaration| it.bifs.iter().map(|bif| (format!("{bif:?}"), it.file));
        inventory::iter::<Declaration>().flat_map(each).collect()
    }

    #[test]
    fn no_bif_is_declared_twice() {
        let (mut seen, mut twice) = (HashSet::default(), declared());
        twice.retain(|(name, _)| !seen.insert(name.clone()));
        assert!(twice.is_empty(), "{twice:?}");
    }

    #[test]
    fn the_index_of_bifs_is_current() {
        let guards = guard_functions()
            .into_iter()
            .map(|it| (format!("{it:?}"), "builtins/src/guards/mod.rs"));
        let control = control().map(|(name, _)| (name.to_string(), file!()));
        let all: std::collections::BTreeMap<_, _> =
            guards.chain(declared()).chain(control).collect();
        let lines = all
            .iter()
            .map(|(name, file)| format!("{name:48} {}\n", file.trim_start_matches("node/")));
        let index = HEADER.to_owned() + &lines.collect::<String>();
        let path = concat!(env!("CARGO_MANIFEST_DIR"), "/src/bif/index.txt");
        if std::env::var_os("RENEW").is_some() {
            std::fs::write(path, &index).unwrap();
        }
        assert!(std::fs::read_to_string(path).unwrap() == index, "{path} is stale:\n{HEADER}");
    }
}
