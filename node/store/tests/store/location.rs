//! How stores are named.

use std::path::Path;

use trapline_store::Location;

#[test]
fn a_location_shows_all_but_its_password() {
    for (text, shown) in [
        ("sqlite:données/a b.db", "sqlite:données/a b.db"),
        ("postgres://me:hunter2@db:5433/shop", "postgres://me@db:5433/shop"),
        ("postgres://me:hun:ter/2@db/shop", "postgres://me@db/shop"),
        (
            "postgresql://[::1],db/shop?password=hunter2&sslmode=require",
            "postgresql://[::1],db/shop?sslmode=require",
        ),
        (
            "postgres:///shop?host=/run/postgresql&pass%77ord=hunter2",
            "postgres:///shop?host=/run/postgresql",
        ),
        ("postgres://me%3Ahunter2@db/shop", "postgres://me@db/shop"),
    ] {
        let location: Location = text.parse().unwrap();
        assert_eq!(location.to_string(), shown);
        assert_eq!(format!("{location:?}"), format!("Location({shown:?})"));
    }
}

#[test]
fn a_bad_location_says_why_and_shows_no_password() {
    for (text, cause) in [
        ("", "sqlite:PATH"),
        ("mysql://me:hunter2@db/shop", "sqlite:PATH"),
        ("host=db password=hunter2", "sqlite:PATH"),
        ("me:hunter2@db/shop", "sqlite:PATH"),
        ("sqlite:", "needs a path"),
        ("sqlite::memory:", "is a file"),
        ("sqlite://store.db", "no URL"),
        ("sqlite:postgres://me:hunter2@db", "no URL"),
        ("sqlite:store.db?password=hunter2", "no options"),
        ("postgres:me:hunter2@db://", "is written"),
        ("postgres://me:x@hunter2@db/shop", "%40"),
        ("postgres://me:hunter2?x=y@db/shop", "%3F"),
        ("postgres://db/shop?password=x@hunter2", "%40"),
        ("postgres://db/shop?password=x&hunter2", "no `=`"),
        ("postgres://db/shop?password=x&hunter2=y", "%26"),
        ("postgres://db/shop&password=hunter2", "goes in"),
        ("postgres://db/shop?user=me;Password=hunter2", "goes in"),
        ("postgres://db/shop?sslpassword=hunter2", "goes in"),
        ("postgres://me:hunter2/shop", "port"),
        ("postgres://me:hunter2@/shop", "no host"),
        ("postgres://me:hunter2@db/shop?colour=red", "colour"),
        ("postgres://db/shop?sslmode=hunter2", "verify-full"),
        ("postgres://db/shop?sslmode=require&sslrootcert=system", "needs sslmode=verify-full"),
        ("postgres://db/shop?sslcert=me.pem", "sslkey"),
    ] {
        let error = text.parse::<Location>().unwrap_err();
        assert!(
            error.to_string().contains(cause) && !format!("{error:?}").contains("hunter2"),
            "{text}: {error}"
        );
    }
}

#[test]
fn paths_start_at_the_home_or_at_a_config_file() {
    let anchored = |text: &str| {
        text.parse::<Location>().unwrap().relative_to(Path::new("/etc/shop")).to_string()
    };
    assert_eq!(anchored("sqlite:store"), "sqlite:/etc/shop/store");
    assert_eq!(anchored("sqlite:/var/store"), "sqlite:/var/store");
    assert_eq!(
        anchored("sqlite:~/store"),
        format!("sqlite:{}", std::env::home_dir().unwrap().join("store").display())
    );

    let default = Location::default_for("c0ffee").unwrap().to_string();
    assert!(
        default.starts_with("sqlite:/") && default.ends_with("/trapline/c0ffee.sqlite"),
        "{default}"
    );
    assert!(Location::default_for("../up").is_err());
}
