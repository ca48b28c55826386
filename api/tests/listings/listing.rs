//! The lines that each item gets.
//!
//! What can't be added to without breaking users stands in one line, which then changes: the
//! members of an exhaustive type, and what a trait requires.

use std::collections::{BTreeMap, BTreeSet};

use rustdoc_types::{
    Attribute, Crate, Id, Impl, Item, ItemEnum, MacroKind, StructKind, Trait, VariantKind,
};

use crate::exports::Exports;
use crate::syntax::{Syntax, joined};

/// The traits that the compiler implements, and that are promised.
const AUTOMATIC: [&str; 3] = ["Send", "Sync", "Unpin"];

pub(crate) fn of(crates: &[Crate], exports: &Exports) -> String {
    let mut implemented = BTreeMap::<&str, BTreeSet<String>>::new();
    for home in crates {
        let syntax = Syntax { home, exports };
        for item in home.index.values() {
            if let ItemEnum::Impl(block) = &item.inner
                && let Some(owner) = syntax.owner(block)
            {
                implemented.entry(owner).or_default().extend(syntax.implementation(block));
            }
        }
    }

    let mut groups = Vec::new();
    for export in exports.values() {
        let (name, syntax) = (&*export.names[0], Syntax { home: export.home, exports });
        let (head, mut members) = syntax.definition(name, export.item);
        members.extend(export.names[1..].iter().map(|other| format!("use {name} as {other}")));
        members.extend(implemented.remove(name).unwrap_or_default());
        let members: String = members.iter().map(|member| format!("    {member}\n")).collect();
        groups.push((name.rsplit_once("::").unwrap_or(("", name)), format!("{head}\n{members}")));
    }
    groups.sort();
    joined(groups.into_iter().map(|(_, group)| group), "\n")
}

impl<'a> Syntax<'a> {
    fn item(self, id: &Id) -> &'a Item {
        &self.home.index[id]
    }

    /// An item's own line, and those of its members.
    fn definition(self, name: &str, item: &Item) -> (String, Vec<String>) {
        match &item.inner {
            ItemEnum::Struct(shape) => {
                let head = format!("struct {name}{}", self.generics(&shape.generics));
                match &shape.kind {
                    StructKind::Unit => self.record(head, name, item, &[], false),
                    StructKind::Tuple(fields) => {
                        let public: Vec<_> = fields.iter().flatten().copied().collect();
                        self.record(head, name, item, &public, public.len() < fields.len())
                    }
                    StructKind::Plain { fields, has_stripped_fields } => {
                        self.record(head, name, item, fields, *has_stripped_fields)
                    }
                }
            }
            ItemEnum::Enum(choice) => {
                let variants = choice.variants.iter().map(|id| self.item(id));
                let all = match is_open(item) {
                    true => "..".to_owned(),
                    false => joined(variants.clone().map(name_of), ", "),
                };
                let head = format!("enum {name}{} {{ {all} }}", self.generics(&choice.generics));
                (head, variants.flat_map(|variant| self.variant(name, variant)).collect())
            }
            ItemEnum::Trait(contract) => self.contract(name, contract),
            ItemEnum::Use(import) => (format!("crate {name} = {}", import.source), Vec::new()),
            _ => (self.leaf(name, item), Vec::new()),
        }
    }

    fn record(
        self,
        head: String,
        name: &str,
        item: &Item,
        fields: &[Id],
        has_private_fields: bool,
    ) -> (String, Vec<String>) {
        let fields = fields.iter().map(|id| self.item(id));
        let fields = fields.map(|field| format!("{}: {}", name_of(field), self.field_type(field)));
        match (has_private_fields || is_open(item), joined(fields.clone(), ", ")) {
            (true, _) => {
                (format!("{head} {{ .. }}"), fields.map(|f| format!("{name}.{f}")).collect())
            }
            (false, all) if all.is_empty() => (head, Vec::new()),
            (false, all) => (format!("{head} {{ {all} }}"), Vec::new()),
        }
    }

    fn variant(self, choice: &str, item: &Item) -> Vec<String> {
        let ItemEnum::Variant(variant) = &item.inner else { panic!("{item:?} is no variant") };
        let name = format!("{choice}::{}", name_of(item));
        let fields = match &variant.kind {
            VariantKind::Plain => Vec::new(),
            VariantKind::Tuple(fields) if !is_open(item) => {
                let types = fields.iter().flatten().map(|id| self.field_type(self.item(id)));
                return vec![format!("{name}({})", joined(types, ", "))];
            }
            VariantKind::Tuple(fields) => fields.iter().flatten().copied().collect(),
            VariantKind::Struct { fields, .. } => fields.clone(),
        };
        let (head, fields) = self.record(name.clone(), &name, item, &fields, false);
        [vec![head], fields].concat()
    }

    fn field_type(self, field: &Item) -> String {
        let ItemEnum::StructField(ty) = &field.inner else { panic!("{field:?} is no field") };
        self.ty(ty)
    }

    fn contract(self, name: &str, contract: &Trait) -> (String, Vec<String>) {
        let items = contract.items.iter().map(|id| self.item(id));
        let required = items.clone().filter(|item| match &item.inner {
            ItemEnum::Function(function) => !function.has_body,
            ItemEnum::AssocConst { value, .. } => value.is_none(),
            _ => true,
        });
        let head = format!(
            "trait {name}{}{} {{ {} }}",
            self.generics(&contract.generics),
            self.bounded(&contract.bounds),
            joined(required.map(name_of), ", "),
        );
        (head, items.map(|item| self.leaf(&format!("{name}::{}", name_of(item)), item)).collect())
    }

    fn implementation(self, block: &Impl) -> Vec<String> {
        let (params, conditions) = (self.params(&block.generics), self.conditions(&block.generics));
        let (subject, items) = (self.ty(&block.for_), block.items.iter().map(|id| self.item(id)));
        let member = |item| self.leaf(name_of(item), item);
        let Some(contract) = block.trait_.as_ref().map(|path| self.path(path)) else {
            let line = |item| format!("impl{params} {subject}{conditions} {{ {} }}", member(item));
            return items.map(line).collect();
        };
        let is_incidental = block.is_synthetic && !AUTOMATIC.contains(&&*contract);
        if is_incidental || block.is_negative || contract == "Drop" {
            return Vec::new();
        }
        let head = format!("impl{params} {contract} for {subject}{conditions}");
        let types = items.filter(|item| matches!(item.inner, ItemEnum::AssocType { .. }));
        match joined(types.map(member), "; ") {
            types if types.is_empty() => vec![head],
            types => vec![format!("{head} {{ {types} }}")],
        }
    }

    /// An item that has no members.
    fn leaf(self, name: &str, item: &Item) -> String {
        match &item.inner {
            ItemEnum::Module(_) => format!("mod {name}"),
            ItemEnum::Function(function) => self.function(name, function),
            ItemEnum::Constant { type_, .. } | ItemEnum::AssocConst { type_, .. } => {
                format!("const {name}: {}", self.ty(type_))
            }
            ItemEnum::TypeAlias(alias) => {
                format!("type {name}{} = {}", self.generics(&alias.generics), self.ty(&alias.type_))
            }
            ItemEnum::AssocType { type_: Some(ty), .. } => format!("type {name} = {}", self.ty(ty)),
            ItemEnum::AssocType { bounds, .. } => format!("type {name}{}", self.bounded(bounds)),
            ItemEnum::ProcMacro(code) if code.kind == MacroKind::Attr => format!("macro #[{name}]"),
            ItemEnum::ProcMacro(_) | ItemEnum::Macro(_) => format!("macro {name}!"),
            other => {
                panic!("{name} is a {:?}, which the listing has no form for", other.item_kind())
            }
        }
    }
}

fn name_of(item: &Item) -> &str {
    item.name.as_deref().unwrap_or("_")
}

fn is_open(item: &Item) -> bool {
    item.attrs.contains(&Attribute::NonExhaustive)
}
