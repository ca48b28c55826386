//! Finding natives, and the scraps of code by which they are applied like any other function.

use std::sync::LazyLock;

use foldhash::{HashMap, HashSet};
use trapline_builtins::guards;
use trapline_term::{Atom, atom, atoms};

use super::table::Table;
use super::{Body, Native};
use crate::code::Mfa;
use crate::instruction::Instruction::{self, *};
use crate::instruction::{Label, Reg};

struct Registry {
    natives: HashMap<Mfa, &'static Native>,
    stubs: HashMap<Mfa, Box<[Instruction]>>,
    modules: HashSet<Atom>,
}

static GUARDS: LazyLock<Vec<Native>> = LazyLock::new(|| {
    let native = |&(function, arity, body)| Native {
        module: "erlang",
        function,
        arity,
        body: Body::Guard(body),
    };
    guards::ALL.iter().map(native).collect()
});

static EXPORTED: LazyLock<Vec<Native>> = LazyLock::new(super::exported::natives);

static REGISTRY: LazyLock<Registry> = LazyLock::new(|| {
    // A table's native takes the place of a guard function, and either that of a user's.
    let all = EXPORTED
        .iter()
        .chain(GUARDS.iter())
        .chain(inventory::iter::<Table>().flat_map(|table| table.0));
    let natives: HashMap<_, _> = all.map(|native| (name_of(native), native)).collect();
    let mut stubs: HashMap<_, _> =
        natives.iter().map(|(&name, &native)| (name, [call(native), RETURN].into())).collect();
    stubs.extend(control());
    Registry { modules: stubs.keys().map(|name| name.module).collect(), natives, stubs }
});

const RETURN: Instruction = Return { frame: 0 };

fn call(native: &'static Native) -> Instruction {
    Instruction::Native { native, first: 0, fail: Label::NONE }
}

fn name_of(native: &Native) -> Mfa {
    let [module, function] = native.name();
    Mfa { module, function, arity: native.arity }
}

/// The built-ins that decide where a process goes next, which a native can't.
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

pub(crate) fn find(name: Mfa) -> Option<&'static Native> {
    REGISTRY.natives.get(&name).copied()
}

/// The code of a function that needs no module.
pub(crate) fn entry(name: Mfa) -> Option<Label> {
    REGISTRY.stubs.get(&name).map(|stub| Label::of(stub.as_ptr()))
}

pub(crate) fn has_module(name: Atom) -> bool {
    REGISTRY.modules.contains(&name)
}

/// The functions that need no module.
pub(crate) fn functions() -> impl Iterator<Item = Mfa> {
    REGISTRY.stubs.keys().copied()
}

/// The modules that have natives.
pub(crate) fn modules() -> impl Iterator<Item = Atom> {
    REGISTRY.modules.iter().copied()
}

/// Where a process's first function returns to.
pub(crate) fn finish() -> Label {
    static FINISH: Instruction = Finish;
    Label::of(&FINISH)
}

/// The code that takes the arguments of `apply/2` or `apply/3` for a function that isn't loaded. It
/// has them [resolved](super::resolve) to a tuple, and applies what that holds.
pub(crate) fn resolver(arity: u8) -> Label {
    static RESOLVERS: LazyLock<[Box<[Instruction]>; 2]> = LazyLock::new(|| {
        [(2, ApplyFun), (3, Apply)].map(|(arity, apply)| {
            let native = find(Mfa { module: atom!("trapline"), function: atom!("resolve"), arity });
            let unpack = |index| GetElement { tuple: Reg::x(0), index, dst: Reg::x(index as u16) };
            let unpack = (0..arity.into()).rev().map(unpack);
            native.map(call).into_iter().chain(unpack).chain([apply]).collect()
        })
    });
    Label::of(RESOLVERS[usize::from(arity) - 2].as_ptr())
}

/// The code that applies the tuple `{Module, Function, Args}`.
pub(crate) fn applier() -> Label {
    // What is left of the resolver after its native.
    resolver(3).offset(1)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_native_is_declared_twice() {
        let mut seen = HashSet::default();
        let all = inventory::iter::<Table>().flat_map(|table| table.0);
        let twice: Vec<_> = all.filter(|native| !seen.insert(name_of(native))).collect();
        assert!(twice.is_empty(), "{twice:?}");
    }
}
