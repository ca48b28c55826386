//! Making terms, comparing them and taking them apart.

use std::hash::{BuildHasher, RandomState};

use bytes::Bytes;
use proptest::prelude::*;
use trapline_term::{Atom, Pid, Ref, Term, TermRef, View, atom, atoms, register_local_node};

use crate::allocation::measure;
use crate::generate::{any_term, pair};
use crate::term;

#[test]
fn hot_types_are_small_and_cross_threads() {
    fn size<T: Send + Sync + 'static>() -> usize {
        size_of::<T>()
    }
    assert_eq!(
        [size::<Atom>(), size::<TermRef<'_>>(), size::<Pid>(), size::<Term>()],
        [4, 8, 16, 16]
    );
    assert_eq!(size::<Ref>(), 32);
}

#[test]
fn immediates_and_clones_allocate_nothing() {
    let nodes = [atom!("one@host"), atom!("two@host"), atom!("three@host")];
    nodes.iter().for_each(|&node| register_local_node(node, 77));
    let pids = nodes.map(|node| Pid::new(node, 5 << 32 | 9, 77));
    let large = term("{a, [1, 2]}");
    let (terms, allocated) = measure(|| {
        let others = [Term::nil(), atoms::OK.into(), ((1u64 << 59) - 1).into(), large.clone()];
        (pids.map(Term::from), others)
    });
    assert_eq!(allocated, 0);
    assert_eq!(terms.0.map(|pid| pid.as_pid()), pids.map(Some));
}

#[test]
fn a_pid_is_the_same_boxed_or_not() {
    let pid = Pid::new(atom!("late@host"), 1, 2);
    let boxed = Term::from(pid);
    register_local_node(pid.node(), pid.creation());
    let immediate = Term::from(pid);
    assert!(boxed.memory() > 0 && immediate.memory() == 0);
    assert_eq!(boxed, immediate);
    let keys = RandomState::new();
    assert_eq!(keys.hash_one(boxed), keys.hash_one(immediate));
}

#[test]
fn predefined_atoms_are_the_interned_ones() {
    assert_eq!(Atom::existing("nonode@nohost"), Some(atoms::NONODE_NOHOST));
    assert_eq!(atom!("system_limit"), atoms::SYSTEM_LIMIT);
    assert_eq!(Atom::existing("nobody has made this one"), None);
}

#[test]
fn large_binaries_are_shared_and_counted() {
    let bytes = Bytes::from(vec![1; 10_000]);
    let outer = Term::list([Term::tuple([Term::binary(bytes.clone())])]);
    let part = outer.as_list().unwrap().next().unwrap().to_term();
    assert!((10_000..10_500).contains(&outer.memory()), "{}", outer.memory());
    drop(outer);
    assert_eq!(part.as_tuple().unwrap()[0].to_binary().unwrap().as_ptr(), bytes.as_ptr());
    drop(part);
    assert!(bytes.is_unique());
}

#[test]
fn integers_have_one_view_however_they_are_stored() {
    for value in [0, 1 << 59, -(1 << 59) - 1, i64::MAX, i64::MIN] {
        assert_eq!(Term::from(value).as_int(), Some(value));
        assert_eq!(Term::from(i128::from(value)), term(&value.to_string()));
    }
    assert!(
        matches!(Term::from(i128::MIN).view(), View::BigInt(big) if big.to_i128() == Some(i128::MIN))
    );
    assert!(
        matches!(Term::from(u128::MAX).view(), View::BigInt(big) if big.to_u128() == Some(u128::MAX))
    );
}

#[test]
fn lists_and_maps_open() {
    let improper = term("[1, 2 | tail]");
    let View::List(mut list) = improper.view() else { panic!("not a list") };
    assert_eq!(list.by_ref().count(), 2);
    assert_eq!(list.rest(), atom!("tail"));
    assert!(improper.as_list().is_none());

    let map = term("#{1 => first, 1.0 => float, 1 => last}");
    let map = map.as_map().unwrap();
    assert_eq!(map.len(), 2);
    assert_eq!(map.get(&term("1")).unwrap(), atom!("last"));
    assert_eq!(map.get(&term("2")), None);
}

#[test]
fn integers_and_floats_compare_exactly() {
    let ascending = [
        "-1.0e300",
        "-18446744073709551617",
        "-18446744073709551616.0",
        "-1.5",
        "-1",
        "0.5",
        "9007199254740992.0",
        "9007199254740993",
        "9223372036854775807",
        "9223372036854775808.0",
        "9223372036854775809",
        "1.0e300",
    ]
    .map(term);
    for (i, a) in ascending.iter().enumerate() {
        for (j, b) in ascending.iter().enumerate() {
            assert_eq!(a.compare(b), i.cmp(&j), "{a} against {b}");
        }
    }
}

proptest! {
    #[test]
    fn order_equality_and_hash_are_consistent((a, b) in pair(), c in any_term()) {
        prop_assert_eq!(a.cmp(&b), b.cmp(&a).reverse());
        prop_assert_eq!(a.compare(&b), b.compare(&a).reverse());
        let keys = RandomState::new();
        prop_assert_eq!(a == b, keys.hash_one(&a) == keys.hash_one(&b));
        prop_assert!(!(a <= b && b <= c) || a <= c);
    }

    #[test]
    fn a_copy_outlives_its_original(original in any_term()) {
        let (text, copy) = (original.to_string(), original.as_ref().to_term());
        let source = copy.as_ref().to_term();
        let (copied, moved) = (Term::tuple([copy.clone()]), Term::tuple([source]));
        drop(copy);
        prop_assert_eq!(copied.to_string(), format!("{{{text}}}"));
        prop_assert_eq!(copied, moved);
    }
}
