//! `init`: the files that a new node needs.

use std::path::{Path, PathBuf};
use std::{fs, io};

use trapline_dist::Tls;

use super::certificates::{self, Pair};
use super::{Failure, output};
use crate::config::Section;
use crate::files::{SECRET, read_text, write_new};
use crate::{Cookie, config, cookie};

const CONFIG: &str = "node.toml";
const COOKIE: &str = "cookie";
const CA: &str = "ca.pem";
const CA_KEY: &str = "ca.key";
const CERTIFICATE: &str = "node.pem";
const KEY: &str = "node.key";

#[derive(Debug, clap::Args)]
pub(super) struct Init {
    /// The folder to write the config, the cookie and the certificates in
    #[arg(default_value = ".")]
    dir: PathBuf,
    /// Join the cluster that `init` made in this folder: take its cookie, and have its CA sign
    #[arg(long, value_name = "DIR")]
    from: Option<PathBuf>,
}

pub(super) fn init(Init { dir: folder, from }: &Init, sections: &[Section]) -> Result<(), Failure> {
    refuse_existing(folder, &[CONFIG])?;
    let mut files = match from {
        Some(cluster) => join_cluster(cluster)?,
        None => new_cluster()?,
    };
    let outlines: String = sections.iter().map(Section::outline).collect();
    files.push((CONFIG, config::with_tls() + &outlines));
    // A cookie that is there already is most likely the cluster's, copied in.
    let keeps_cookie = from.is_none() && folder.join(COOKIE).exists();
    files.retain(|&(name, _)| !(keeps_cookie && name == COOKIE));
    refuse_existing(folder, &files.iter().map(|&(name, _)| name).collect::<Vec<_>>())?;

    fs::create_dir_all(folder).map_err(|error| cannot_make(folder, &error))?;
    let mut lines = Vec::from_iter(keeps_cookie.then(|| report("kept", &folder.join(COOKIE))));
    for (name, content) in files {
        let mode = if [COOKIE, CA_KEY, KEY].contains(&name) { SECRET } else { 0o644 };
        let path = folder.join(name);
        write_new(&path, &content, mode).map_err(|error| cannot_make(&path, &error))?;
        lines.push(report("wrote", &path));
    }
    output::lines(lines)
}

/// Each file's name and content.
type Files = Vec<(&'static str, String)>;

fn new_cluster() -> Result<Files, Failure> {
    let ca = certificates::new_ca()?;
    let node = certificates::issue(&ca)?;
    let mut files = node_files(&Cookie::generate(), ca.certificate, node);
    files.push((CA_KEY, ca.key));
    Ok(files)
}

fn join_cluster(cluster: &Path) -> Result<Files, Failure> {
    let read = |name| {
        let path = cluster.join(name);
        read_text(&path).map_err(|error| Failure::new(format!("cannot read {path:?}: {error}")))
    };
    let certificate = read(CA)?;
    let key = read(CA_KEY).map_err(|Failure { message, .. }| {
        Failure::new(format!("{message}; --from takes the folder that founded the cluster"))
    })?;
    let ca = Pair { certificate, key };
    let cookie = cookie::Source::File(cluster.join(COOKIE)).read()?;
    // The libraries' errors are dropped, since one about a damaged key could quote the key.
    let works = |node: &Pair| Tls::from_pem(&ca.certificate, &node.certificate, &node.key).is_ok();
    let node = certificates::issue(&ca).ok().filter(works).ok_or_else(|| {
        let (key, ca) = (cluster.join(CA_KEY), cluster.join(CA));
        Failure::new(format!("{key:?} is not the key, in PKCS #8, of the first CA in {ca:?}"))
    })?;
    Ok(node_files(&cookie, ca.certificate, node))
}

fn node_files(cookie: &Cookie, ca: String, node: Pair) -> Files {
    let cookie = format!("{}\n", cookie.expose());
    vec![(COOKIE, cookie), (CA, ca), (CERTIFICATE, node.certificate), (KEY, node.key)]
}

fn refuse_existing(folder: &Path, names: &[&str]) -> Result<(), Failure> {
    match names.iter().map(|name| folder.join(name)).find(|path| path.symlink_metadata().is_ok()) {
        Some(path) => {
            Err(Failure::new(format!("{path:?} already exists, and init never overwrites")))
        }
        None => Ok(()),
    }
}

fn report(verb: &str, path: &Path) -> String {
    format!("{verb} {}", path.display())
}

fn cannot_make(path: &Path, error: &io::Error) -> Failure {
    Failure::new(format!("cannot make {path:?}: {error}"))
}
