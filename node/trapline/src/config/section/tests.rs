use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::Deserialize;

use super::*;
use crate::config::file::File;

#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(rename_all = "kebab-case")]
struct Shop {
    db: String,
    http: Option<SocketAddr>,
    #[serde(default)]
    bill_every: Duration,
    #[serde(default)]
    tags: Vec<String>,
    #[serde(default)]
    is_open: bool,
    vat: Option<f64>,
    pages: Option<PathBuf>,
    pool: Option<Pool>,
    mode: Option<Mode>,
    #[serde(default)]
    tills: Vec<Pool>,
    #[serde(default)]
    prices: BTreeMap<u32, u32>,
    origin: Option<(i8, i8)>,
}

#[derive(Debug, Clone, PartialEq, Deserialize)]
struct Pool {
    size: u16,
}

#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Mode {
    Retail,
    Trade { least: u32 },
}

/// A variable is given without its prefix.
fn read(
    file: &str,
    variables: &[(&str, &str)],
    flags: &[(&str, &[&str])],
) -> Result<(Shop, Vec<UnknownVariable>), String> {
    let (sections, provided) = ([Section::new::<Shop>("shop")], Provided::default());
    let variables = variables.iter().map(|(k, v)| (format!("TRAPLINE_SHOP_{k}").into(), v.into()));
    let flags = flags.iter().map(|(key, values)| Override {
        key: key.to_string(),
        flag: format!("--{key}"),
        values: values.iter().map(Into::into).collect(),
    });
    let layer =
        File { path: Path::new("etc/node.toml"), text: file }.parse(Sections::Only(&sections));
    let unknown = layer.and_then(|layer| {
        let layers = Layers(vec![layer]);
        sections[0].provide_from(&layers, variables.collect(), &flags.collect(), &provided)
    });
    unknown.map(|unknown| (provided.get().unwrap(), unknown)).map_err(|error| error.to_string())
}

#[test]
fn a_file_and_variables_can_say_the_same() {
    let file = "[shop]\ndb = '007'\nhttp = '127.0.0.1:80'\nbill-every = '1m 500ms'\n\
                tags = ['a', 'b']\nis-open = true\nvat = 0.2\npages = '/www'\npool.size = 0x3e8\n\
                mode.trade.least = 5\nprices = { 7 = 100 }\norigin = [-1, 1]";
    let variables = [
        ("DB", "007"),
        ("HTTP", "127.0.0.1:80"),
        ("BILL_EVERY", "1m 500ms"),
        ("TAGS", "a, b"),
        ("IS_OPEN", "true"),
        ("VAT", "0.2"),
        ("PAGES", "/www"),
        ("POOL__SIZE", "1_000"),
        ("MODE__TRADE__LEAST", "5"),
        ("PRICES__7", "100"),
        ("ORIGIN", "-1,1"),
    ];
    let expected = Shop {
        db: "007".into(),
        http: Some(([127, 0, 0, 1], 80).into()),
        bill_every: Duration::from_millis(60_500),
        tags: vec!["a".into(), "b".into()],
        is_open: true,
        vat: Some(0.2),
        pages: Some("/www".into()),
        pool: Some(Pool { size: 1000 }),
        mode: Some(Mode::Trade { least: 5 }),
        tills: vec![],
        prices: [(7, 100)].into(),
        origin: Some((-1, 1)),
    };
    assert_eq!(read(file, &[], &[]), Ok((expected.clone(), vec![])));
    assert_eq!(read("", &variables, &[]), Ok((expected, vec![])));
}

#[test]
fn a_flag_overrides_a_variable_and_that_the_file() {
    let file = "[shop]\ndb = 'file'\nbill-every = 'bad'\ntags = ['file']\npool.size = 1";
    let variables = [("DB", ""), ("BILL_EVERY", "2s"), ("TAGS", "variable"), ("MODE", "retail")];
    let flags: [(_, &[_]); 2] = [("tags", &["one", "two"]), ("verbose", &["true"])];
    let (shop, unknown) = read(file, &variables, &flags).unwrap();
    assert_eq!((shop.db.as_str(), shop.bill_every.as_secs(), unknown), ("file", 2, vec![]));
    assert_eq!((shop.tags.join(" "), shop.mode), ("one two".into(), Some(Mode::Retail)));
}

#[test]
fn a_path_in_the_file_is_relative_to_it() {
    let (shop, _) = read("[shop]\ndb = 'db'\npages = 'www'", &[], &[]).unwrap();
    assert_eq!((shop.db.as_str(), shop.pages), ("db", Some("etc/www".into())));
    let (shop, _) = read("[shop]\ndb = 'db'\npages = 'x'", &[("PAGES", "www")], &[]).unwrap();
    assert_eq!(shop.pages, Some("www".into()));
}

#[test]
fn a_mistake_in_the_file_is_named_with_its_line() {
    for (line, error) in [
        ("tagz = []", "3: shop.tagz: unknown key; did you mean tags?"),
        ("is_open = true", "3: shop.is_open: unknown key; did you mean is-open?"),
        ("colour = 1", "3: shop.colour: unknown key"),
        ("seeds = []", "3: shop.seeds: must come before [shop]"),
        ("[shop.pool]\nsise = 1", "4: shop.pool.sise: unknown key; did you mean size?"),
        (
            "pool.size = 1.5",
            r#"3: shop.pool.size: must be a whole number from 0 to 65535, not "1.5""#,
        ),
        ("pool = 'postgres://me:secret@db'", "3: shop.pool: must be a table"),
        ("prices = 'postgres://me:secret@db'", "3: shop.prices: must be a map, not a string"),
        ("http = 'nowhere'", "3: shop.http: invalid socket address syntax"),
        ("is-open = 'yes'", r#"3: shop.is-open: must be true or false, not "yes""#),
        ("tags = [\n'a',\ntrue]", "5: shop.tags[1]: must be a string, not boolean `true`"),
        ("origin = [1, 2, 3]", "3: shop.origin: has 1 too many items"),
        ("mode = 'x'", "3: shop.mode: unknown variant `x`, expected `retail` or `trade`"),
        ("[[shop.tills]]", "3: shop.tills[0]: size is missing"),
        ("[shpo]", "3: shpo: unknown key; did you mean shop?"),
        (
            "bill-every = 5",
            r#"3: shop.bill-every: must be a duration with a unit, such as "15s" or "100ms", not "5""#,
        ),
    ] {
        let read = read(&format!("[shop]\ndb = 'db'\n{line}"), &[], &[]);
        assert_eq!(read, Err(format!("etc/node.toml:{error}")));
    }
    assert_eq!(read("shop = 1", &[], &[]), Err("etc/node.toml:1: shop: must be a table".into()));
}

#[test]
fn a_missing_key_says_both_ways_to_set_it() {
    let advice = "must be set, under [shop] in the config file, or as TRAPLINE_SHOP_DB";
    assert_eq!(read("", &[], &[]), Err(format!("shop.db: {advice}")));
    let nested = read("[shop]\ndb = ''\n[shop.pool]", &[], &[]).unwrap_err();
    assert!(nested.ends_with("[shop.pool] in the config file, or as TRAPLINE_SHOP_POOL__SIZE"));
}

#[test]
fn a_bad_variable_or_flag_is_named_and_an_unknown_variable_is_only_reported() {
    let error = read("", &[("DB", "db"), ("VAT", "a\nlot")], &[]).unwrap_err();
    assert_eq!(error, r#"TRAPLINE_SHOP_VAT: must be a number, not "a\nlot""#);
    let error = read("", &[("DB", "db")], &[("vat", &["x"])]).unwrap_err();
    assert_eq!(error, r#"--vat: must be a number, not "x""#);

    let (_, unknown) = read("", &[("DB", "db"), ("HTPP", "x"), ("ZZZ__Y", "x")], &[]).unwrap();
    let unknown: Vec<_> =
        unknown.iter().map(|it| (it.name.as_str(), it.meant.as_deref())).collect();
    let expected =
        [("TRAPLINE_SHOP_HTPP", Some("TRAPLINE_SHOP_HTTP")), ("TRAPLINE_SHOP_ZZZ__Y", None)];
    assert_eq!(unknown, expected);
}

#[test]
fn a_section_needs_a_name_of_its_own() {
    for names in [&["log"][..], &["addresses"], &["shop", "shop"], &["my.shop"], &[""]] {
        let sections: Vec<_> = names.iter().map(|name| Section::new::<Shop>(name)).collect();
        assert!(Sections::only(&sections).is_err(), "{names:?}");
    }
}
