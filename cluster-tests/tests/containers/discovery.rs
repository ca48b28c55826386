//! Replicas with one config, behind one name in Docker's DNS.

use crate::site::{Container, Site};

fn wait_for_a_full_mesh(replicas: &[Container<'_>]) {
    for replica in replicas {
        let mut others: Vec<_> = replicas.iter().map(|other| other.name.as_str()).collect();
        others.retain(|name| *name != replica.name);
        others.sort_unstable();
        replica.wait_for_peers(&others);
    }
}

#[test]
fn replicas_name_themselves_and_form_a_mesh_as_they_come_and_go() {
    let Some(site) = Site::new() else { return };
    let start = |label| site.launch(label, "shop", &["TRAPLINE_SEEDS=dns:shop"]);
    let mut replicas = Vec::from(["1", "2", "3"].map(start));
    for replica in &replicas {
        assert_eq!(replica.name, format!("trapline@{}", replica.ip()));
    }
    wait_for_a_full_mesh(&replicas);

    replicas.remove(0).kill();
    wait_for_a_full_mesh(&replicas);

    // This one has no seed, so the others must find it. It is likely to get the dead one's address.
    replicas.push(site.launch("4", "shop", &["TRAPLINE_NAME=late@{host}"]));
    wait_for_a_full_mesh(&replicas);
}

#[test]
fn a_replica_whose_seed_has_no_address_yet_takes_that_of_its_own_host() {
    let Some(site) = Site::new() else { return };
    let early = site.launch("1", "early", &["TRAPLINE_SEEDS=dns:shop", "TRAPLINE_NAME=early@{ip}"]);
    let ip: std::net::Ipv4Addr = early.name.strip_prefix("early@").unwrap().parse().unwrap();
    assert!(ip.is_private(), "{ip}");
    let late = site.launch("2", "shop", &["TRAPLINE_NAME=late@shop"]);
    wait_for_a_full_mesh(&[early, late]);
}
