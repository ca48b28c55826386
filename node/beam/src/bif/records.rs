//! OTP 29's native records: the module `records`, and what the instructions on them become.

use smallvec::SmallVec;
use trapline_term::heap::{Raw, TermBuilder};
use trapline_term::view::{List, Map, Record};
use trapline_term::{Atom, TermRef, View, atom};

use crate::file::Definition;
use crate::vm::{Context, Entries, Fault, FromTerm, Items, Result};

bifs! { "records":
    "create" / 4 => plain create,
    "get" / 2 => pure get,
    "get_definition" / 2 => plain get_definition,
    "get_field_names" / 1 => plain get_field_names,
    "get_module" / 1 => pure get_module,
    "get_name" / 1 => pure get_name,
    "is_exported" / 1 => plain is_exported,
    "update" / 4 => plain update,
}

bifs! { "trapline":
    "get_field" / 3 => plain get_field,
    "is_accessible" / 2 => pure is_accessible,
    "new_record" / 2 => plain new_if_loaded | traps new,
    "put_fields" / 2 => plain put_fields,
}

type Fields<'h> = SmallVec<[(Atom, TermRef<'h>); 8]>;

impl<'h> FromTerm<'h> for Record<'h> {
    fn from_term(term: TermRef<'h>) -> Option<Self> {
        if let View::Record(record) = term.view() { Some(record) } else { None }
    }
}

fn get(field: Atom, record: Record<'_>) -> Option<TermRef<'_>> {
    record.fields().find(|(name, _)| *name == field).map(|(_, value)| value)
}

fn get_module(record: Record<'_>) -> Atom {
    record.module()
}

fn get_name(record: Record<'_>) -> Atom {
    record.name()
}

fn get_field_names<'h>(cx: &mut Context<'h>, term: TermRef<'h>) -> Result<'h> {
    let record = Record::from_term(term).ok_or_else(|| bad_record(cx, term))?;
    Ok(cx.make(Items(record.fields().map(|(name, _)| name))))
}

fn is_exported<'h>(cx: &mut Context<'h>, term: TermRef<'h>) -> Result<'h, bool> {
    Ok(Record::from_term(term).ok_or_else(|| bad_record(cx, term))?.is_exported())
}

fn get_definition<'h>(cx: &mut Context<'h>, module: Atom, name: Atom) -> Option<TermRef<'h>> {
    let Definition { is_exported, fields, .. } = definition(cx, module, name)?;
    let fields = fields.iter().map(|(name, default)| match default {
        Some(default) => cx.make((*name, default.clone())),
        None => (*name).into(),
    });
    let fields: Vec<_> = fields.collect();
    Some(cx.make((Entries([(atom!("is_exported"), *is_exported)]), &fields[..])))
}

fn create<'h>(
    cx: &mut Context<'h>,
    module: TermRef<'h>,
    name: TermRef<'h>,
    given: List<'h>,
    options: TermRef<'h>,
) -> Result<'h> {
    let (module, name) =
        module.as_atom().zip(name.as_atom()).ok_or_else(|| bad_record(cx, name))?;
    let options = options.as_map().ok_or_else(|| Fault::tagged(cx, atom!("badmap"), options))?;
    let is_exported = options.get(atom!("is_exported")).and_then(TermRef::as_bool);
    let is_exported = is_exported.filter(|_| options.len() == 1).ok_or(Fault::Badarg)?;
    let (mut fields, mut seen) = (Fields::new(), foldhash::HashSet::default());
    for item in given {
        let (field, value): (TermRef<'_>, _) = FromTerm::from_term(item).ok_or(Fault::Badarg)?;
        let field =
            field.as_atom().ok_or_else(|| at_field(cx, atom!("badfield"), module, name, field))?;
        if !seen.insert(field) {
            return Err(Fault::Badarg);
        }
        fields.push((field, value));
    }
    Ok(cx.heap.record([module, name], is_exported, &fields))
}

fn update<'h>(
    cx: &mut Context<'h>,
    term: TermRef<'h>,
    module: TermRef<'h>,
    name: TermRef<'h>,
    changes: TermRef<'h>,
) -> Result<'h> {
    let record = Record::from_term(term).ok_or_else(|| bad_record(cx, term))?;
    if name != atom!("_") && (module != record.module() || name != record.name()) {
        return Err(bad_record(cx, name));
    }
    let map = Map::from_term(changes).ok_or_else(|| Fault::tagged(cx, atom!("badmap"), changes))?;
    // OTP keeps fields in the order in which their atoms were made, and names the first that it lacks.
    let mut changes = Vec::from_iter(map.iter());
    changes.sort_by_key(|(key, _)| if key.is_simple() { key.word_value() } else { u64::MAX });
    changed(cx, record, changes.into_iter())
}

/// `wanted` is `_`, or the module, the name and whether that module is the running one.
fn get_field<'h>(
    cx: &mut Context<'h>,
    term: TermRef<'h>,
    wanted: TermRef<'h>,
    field: Atom,
) -> Result<'h> {
    let is_wanted = |record: &Record<'_>| {
        <(Atom, Atom, bool)>::from_term(wanted).is_none_or(|(module, name, is_own)| {
            (module, name) == (record.module(), record.name()) && (is_own || record.is_exported())
        })
    };
    let record = Record::from_term(term).filter(is_wanted).ok_or_else(|| bad_record(cx, term))?;
    let (module, name) = (record.module(), record.name());
    get(field, record).ok_or_else(|| at_field(cx, atom!("badfield"), module, name, field.into()))
}

/// `from` is the running module, if its own records count.
fn is_accessible(record: Record<'_>, from: TermRef<'_>) -> Option<()> {
    (record.is_exported() || from == record.module()).then_some(())
}

/// `changes` has each name and then its value.
fn put_fields<'h>(cx: &mut Context<'h>, record: Record<'h>, changes: &[TermRef<'h>]) -> Result<'h> {
    changed(cx, record, changes.as_chunks().0.iter().map(|&[name, value]| (name, value)))
}

fn changed<'h>(
    cx: &mut Context<'h>,
    record: Record<'h>,
    changes: impl Iterator<Item = (TermRef<'h>, TermRef<'h>)>,
) -> Result<'h> {
    let (module, name) = (record.module(), record.name());
    let mut fields: Fields<'_> = record.fields().collect();
    for (key, value) in changes {
        let field = fields.iter_mut().find(|(field, _)| key == *field);
        field.ok_or_else(|| at_field(cx, atom!("badfield"), module, name, key))?.1 = value;
    }
    Ok(cx.heap.record([module, name], record.is_exported(), &fields))
}

/// A module is loaded for its record only the first time. One that has been deleted stays so.
fn new_if_loaded<'h>(cx: &mut Context<'h>, id: (Atom, Atom), given: &[TermRef<'h>]) -> Result<'h> {
    if cx.state.beam.code.was_ever_loaded(id.0) {
        from_definition(cx, id, given)
    } else {
        Err(Fault::Trap)
    }
}

async fn new<'h>(cx: &mut Context<'h>, id: (Atom, Atom), given: &[TermRef<'h>]) -> Result<'h> {
    let _ = cx.loader().ensure_loaded(id.0).await;
    from_definition(cx, id, given)
}

/// A record of another module's.
fn from_definition<'h>(
    cx: &mut Context<'h>,
    id @ (module, name): (Atom, Atom),
    given: &[TermRef<'h>],
) -> Result<'h> {
    let Some(definition) = definition(cx, module, name).filter(|it| it.is_exported) else {
        let id = cx.make(id);
        return Err(bad_record(cx, id));
    };
    let is_field = |key: &TermRef<'h>| definition.fields.iter().any(|(field, _)| *key == *field);
    if let Some(&unknown) = given.iter().step_by(2).find(|key| !is_field(key)) {
        return Err(at_field(cx, atom!("badfield"), module, name, unknown));
    }
    let mut fields = Fields::new();
    for (field, default) in &definition.fields {
        let value = given.as_chunks().0.iter().find(|[key, _]| *key == *field);
        let value = value.map(|[_, value]| *value).or_else(|| Some(cx.make(default.clone()?)));
        let missing = || at_field(cx, atom!("novalue"), module, name, (*field).into());
        fields.push((*field, value.ok_or_else(missing)?));
    }
    Ok(cx.heap.record([module, name], true, &fields))
}

fn definition(cx: &Context<'_>, module: Atom, name: Atom) -> Option<&'static Definition> {
    cx.state.beam.code.versions(module).current?.records.iter().find(|record| record.name == name)
}

fn bad_record<'h>(cx: &mut Context<'h>, culprit: TermRef<'h>) -> Fault<'h> {
    Fault::tagged(cx, atom!("badrecord"), culprit)
}

/// The error `{Tag, {{Module, Name}, Field}}`. It is a term builder for the reason that [`Fault::tagged`] is.
fn at_field<'h>(
    cx: &mut Context<'h>,
    tag: Atom,
    module: Atom,
    name: Atom,
    field: TermRef<'h>,
) -> Fault<'h> {
    let mut reason = TermBuilder::from(TermRef::from(tag));
    reason.push(module.into());
    reason.push(name.into());
    reason.tuple(2);
    reason.push(field);
    reason.tuple(2);
    reason.tuple(2);
    Fault::Error(cx.heap.adopt_built(reason))
}
