//! The code path, and finding files on it. Nothing is cached, so the options for that change nothing.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use trapline_term::view::List;
use trapline_term::{Atom, Binary, TermRef, atom, atoms};

use super::{Name, PathChars, each, or, or_error, with_files};
use crate::vm::{Chars, CodePath, Context, FromTerm, Items, application_of, bif_table};

bifs! { "code":
    "add_path" / 1 => traps add(.., Caching, End::Back),
    "add_path" / 2 => traps add(.., End::Back),
    "add_patha" / 1 => traps add(.., Caching, End::Front),
    "add_patha" / 2 => traps add(.., End::Front),
    "add_paths" / 1 => traps add_all(.., Caching, End::Back),
    "add_paths" / 2 => traps add_all(.., End::Back),
    "add_pathsa" / 1 => traps add_all(.., Caching, End::Front),
    "add_pathsa" / 2 => traps add_all(.., End::Front),
    "add_pathsz" / 1 => traps add_all(.., Caching, End::Back),
    "add_pathsz" / 2 => traps add_all(.., End::Back),
    "add_pathz" / 1 => traps add(.., Caching, End::Back),
    "add_pathz" / 2 => traps add(.., End::Back),
    "all_available" / 0 => traps all_available,
    "clear_cache" / 0 => pure clear_cache,
    "compiler_dir" / 0 => traps sub_dir(.., Name("compiler".into()), Name(String::new())),
    "del_path" / 1 => traps delete,
    "del_paths" / 1 => traps delete_all,
    "get_object_code" / 1 => traps object_code,
    "get_path" / 0 => traps get,
    "lib_dir" / 0 => traps libraries,
    "lib_dir" / 1 => traps sub_dir(.., Name(String::new())),
    "lib_dir" / 2 => traps sub_dir,
    "priv_dir" / 1 => traps sub_dir(.., Name("priv".into())),
    "replace_path" / 2 => traps replace(.., Caching),
    "replace_path" / 3 => traps replace,
    "root_dir" / 0 => traps root_dir,
    "set_path" / 1 => traps set(.., Caching),
    "set_path" / 2 => traps set,
    "where_is_file" / 1 => traps where_is_file,
    "which" / 1 => traps which,
}

/// `cache` or `nocache`.
struct Caching;

impl FromTerm<'_> for Caching {
    fn from_term(term: TermRef<'_>) -> Option<Self> {
        matches!(term.as_atom()?.as_str(), "cache" | "nocache").then_some(Self)
    }
}

/// Where on the path a folder is added.
#[derive(Clone, Copy, PartialEq)]
enum End {
    Front,
    Back,
}

fn clear_cache() {}

async fn get<'h>(cx: &mut Context<'h>) -> TermRef<'h> {
    let folders = with_files(cx, |code| code.path.folders()).await;
    cx.make(Items(folders.iter().map(PathChars)))
}

async fn set<'h>(cx: &mut Context<'h>, folders: List<'h>, _: Caching) -> Option<TermRef<'h>> {
    let new: Vec<_> = each(folders)?.iter().map(Name::path).collect();
    let result = with_files(cx, |code| {
        new.iter().try_for_each(|folder| must_exist(folder))?;
        code.path.change(|folders| *folders = new);
        Ok::<_, Atom>(true)
    })
    .await;
    Some(or_error(cx, result))
}

fn must_exist(folder: &Path) -> Result<(), Atom> {
    if folder.is_dir() { Ok(()) } else { Err(atom!("bad_directory")) }
}

/// A folder that is on the path already moves to the front, but not to the back.
fn add_to(path: &CodePath, folder: PathBuf, end: End) -> Result<bool, Atom> {
    must_exist(&folder)?;
    path.change(|folders| {
        if end == End::Front {
            folders.retain(|other| *other != folder);
            folders.insert(0, folder);
        } else if !folders.contains(&folder) {
            folders.push(folder);
        }
    });
    Ok(true)
}

async fn add<'h>(cx: &mut Context<'h>, folder: Name, _: Caching, end: End) -> TermRef<'h> {
    let added = with_files(cx, move |code| add_to(&code.path, folder.path(), end)).await;
    or_error(cx, added)
}

async fn add_all<'h>(cx: &mut Context<'h>, folders: List<'h>, _: Caching, end: End) -> Option<()> {
    for folder in each(folders)? {
        add(cx, folder, Caching, end).await;
    }
    Some(())
}

/// Takes a folder, or the name of an application.
async fn delete(cx: &mut Context<'_>, name: Name) -> bool {
    let is_meant = move |it: &PathBuf| *it == name.path() || application_of(it) == Some(&name.0);
    let remove = |all: &mut Vec<PathBuf>| all.iter().position(is_meant).map(|at| all.remove(at));
    with_files(cx, |code| code.path.change(remove).is_some()).await
}

async fn delete_all<'h>(cx: &mut Context<'h>, names: List<'h>) -> Option<()> {
    for name in each(names)? {
        delete(cx, name).await;
    }
    Some(())
}

async fn replace<'h>(
    cx: &mut Context<'h>,
    application: Name,
    folder: Name,
    _: Caching,
) -> TermRef<'h> {
    let result = with_files(cx, move |code| {
        let folder = folder.path();
        let is_its = |it: &Path| application_of(it) == Some(&application.0);
        is_its(&folder).then_some(()).ok_or(atom!("bad_name"))?;
        must_exist(&folder)?;
        code.path.change(|folders| match folders.iter_mut().find(|it| is_its(it)) {
            Some(old) => *old = folder,
            None => folders.push(folder),
        });
        Ok::<_, Atom>(true)
    })
    .await;
    or_error(cx, result)
}

async fn root_dir(cx: &mut Context<'_>) -> Option<PathChars<PathBuf>> {
    with_files(cx, |code| code.path.root().map(|root| PathChars(root.to_owned()))).await
}

async fn libraries(cx: &mut Context<'_>) -> Option<PathChars<PathBuf>> {
    root_dir(cx).await.map(|PathChars(root)| PathChars(root.join("lib")))
}

async fn sub_dir<'h>(cx: &mut Context<'h>, application: Name, part: Name) -> TermRef<'h> {
    let folder = with_files(cx, move |code| code.path.lib_dir(&application.0)).await;
    let folder = folder.map(|folder| folder.join(part.0).components().collect::<PathBuf>());
    or_error(cx, folder.map(PathChars).ok_or(atom!("bad_name")))
}

async fn where_is_file<'h>(cx: &mut Context<'h>, name: Name) -> TermRef<'h> {
    let file = with_files(cx, move |code| code.path.find_file(&name.0)).await;
    or(cx, file.map(PathChars), atom!("non_existing"))
}

async fn which<'h>(cx: &mut Context<'h>, name: Atom) -> TermRef<'h> {
    if let Some(module) = cx.state.beam.code.versions(name).current {
        return cx.make(module.file.clone());
    }
    let found = with_files(cx, move |code| {
        code.path.find(name.as_str()).map(|file| (code.path.is_preloaded(&file), file))
    });
    match found.await {
        Some((false, file)) => cx.make(PathChars(file)),
        None if !bif_table::has_module(name) => atom!("non_existing").into(),
        _ => atom!("preloaded").into(),
    }
}

async fn object_code<'h>(cx: &mut Context<'h>, name: Atom) -> TermRef<'h> {
    let found = with_files(cx, move |code| {
        let file = std::path::absolute(code.path.find(name.as_str())?).ok()?;
        Some((name, Binary::from(std::fs::read(&file).ok()?), PathChars(file)))
    })
    .await;
    or(cx, found, atoms::ERROR)
}

/// The name and the file of each module in a folder.
pub(crate) fn modules_in(folder: &Path) -> impl Iterator<Item = (String, PathBuf)> + use<> {
    std::fs::read_dir(folder).into_iter().flatten().flatten().filter_map(|entry| {
        Some((entry.file_name().to_str()?.strip_suffix(".beam")?.to_owned(), entry.path()))
    })
}

async fn all_available<'h>(cx: &mut Context<'h>) -> TermRef<'h> {
    // Of a module's files, the first on the path is entered last.
    let mut files: BTreeMap<_, _> = with_files(cx, |code| {
        code.path.folders().iter().rev().flat_map(|it| modules_in(it)).collect()
    })
    .await;
    let mut all = Vec::new();
    for module in cx.state.beam.code.all_loaded() {
        files.remove(module.name.as_str());
        all.push(cx.make((Chars(module.name.as_str()), module.file.clone(), true)));
    }
    for (name, file) in files {
        trapline_runtime::bump_reductions(1).await;
        all.push(cx.make((Chars(name), PathChars(file), false)));
    }
    cx.make(&all[..])
}
