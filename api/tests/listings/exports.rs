//! Which items `trapline` exports, and under what names.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use rustdoc_types::{Crate, FORMAT_VERSION, Id, Item, ItemEnum, ItemKind, Use};

/// The crate that users depend on comes first, and then those that it exports from.
const CRATES: [&str; 8] = [
    "trapline",
    "trapline_behaviours",
    "trapline_builtins",
    "trapline_dist",
    "trapline_macros",
    "trapline_runtime",
    "trapline_term",
    "trapline_types",
];

pub(crate) struct Export<'a> {
    pub(crate) home: &'a Crate,
    pub(crate) item: &'a Item,
    /// Its paths below `trapline`, the shortest first.
    pub(crate) names: Vec<String>,
}

/// An item as all crates know it: the path of its definition, and whether that is a module, which
/// may share its path with a function.
pub(crate) type Key<'a> = (&'a [String], bool);

pub(crate) type Exports<'a> = BTreeMap<Key<'a>, Export<'a>>;

/// Fails with the version of a format that can't be read.
pub(crate) fn read(folder: &Path) -> Result<Vec<Crate>, u64> {
    let read = |name| {
        let text = fs::read(folder.join(format!("{name}.json"))).expect("scripts/api wrote this");
        let json: serde_json::Value = serde_json::from_slice(&text).unwrap();
        match json["format_version"].as_u64().unwrap() {
            format if format == u64::from(FORMAT_VERSION) => {
                Ok(serde_json::from_value(json).unwrap())
            }
            format => Err(format),
        }
    };
    CRATES.into_iter().map(read).collect()
}

pub(crate) fn key(home: &Crate, id: Id) -> Option<Key<'_>> {
    home.paths.get(&id).map(|item| (&item.path[..], item.kind == ItemKind::Module))
}

fn is_whole_crate(home: &Crate, import: &Use) -> bool {
    !import.is_glob && matches!(import.id.and_then(|id| key(home, id)), Some(([_], true)))
}

pub(crate) fn of(crates: &[Crate]) -> Exports<'_> {
    let mut walk = Walk { crates, exports: Exports::new() };
    walk.module(&crates[0], &crates[0].index[&crates[0].root], "");
    for export in walk.exports.values_mut() {
        export.names.sort_by_key(|name| (name.matches("::").count(), name.clone()));
    }
    walk.exports
}

struct Walk<'a> {
    crates: &'a [Crate],
    exports: Exports<'a>,
}

impl<'a> Walk<'a> {
    fn module(&mut self, home: &'a Crate, module: &'a Item, prefix: &str) {
        let ItemEnum::Module(module) = &module.inner else { panic!("{prefix} is no module") };
        for item in module.items.iter().map(|id| &home.index[id]) {
            match (&item.inner, &item.name) {
                (ItemEnum::Use(import), _) if is_whole_crate(home, import) => {
                    self.export(home, item, format!("{prefix}{}", import.name));
                }
                (ItemEnum::Use(import), _) => {
                    let found = import.id.and_then(|id| self.definition(home, id));
                    let (home, item) = found.unwrap_or_else(|| {
                        panic!("{} is exported from a crate that isn't listed", import.source)
                    });
                    match import.is_glob {
                        true => self.module(home, item, prefix),
                        false => self.export(home, item, format!("{prefix}{}", import.name)),
                    }
                }
                (_, Some(name)) => self.export(home, item, format!("{prefix}{name}")),
                (_, None) => {}
            }
        }
    }

    fn export(&mut self, home: &'a Crate, item: &'a Item, name: String) {
        if let ItemEnum::Module(_) = item.inner {
            self.module(home, item, &format!("{name}::"));
        }
        let id = if let ItemEnum::Use(import) = &item.inner { import.id } else { Some(item.id) };
        let key = id.and_then(|id| key(home, id)).unwrap_or_else(|| panic!("{name} has no path"));
        self.exports
            .entry(key)
            .or_insert(Export { home, item, names: Vec::new() })
            .names
            .push(name);
    }

    fn definition(&self, user: &'a Crate, id: Id) -> Option<(&'a Crate, &'a Item)> {
        if let Some(item) = user.index.get(&id) {
            return Some((user, item));
        }
        let wanted = key(user, id)?;
        let home = &self.crates[CRATES.iter().position(|name| *name == wanted.0[0])?];
        Some((home, home.index.values().find(|item| key(home, item.id) == Some(wanted))?))
    }
}
