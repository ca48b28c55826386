//! A process's heap: maps, binaries and sharing, across collections.
#![expect(unsafe_code)]

use std::collections::BTreeMap;
use std::hash::{BuildHasher, RandomState};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::LazyLock;

use proptest::prelude::*;
use trapline_term::heap::{Heap, Literal, Raw, Slot, Sweep};
use trapline_term::{Term, TermRef, etf};

/// Collects a heap whose only root is `root`.
fn collect(heap: &mut Heap, sweep: Sweep, root: &mut Slot) {
    // SAFETY: each test keeps one term on its heap, and this is it.
    unsafe { heap.collect(sweep, 0, [std::slice::from_mut(root), &mut [], &mut []]) };
}

fn term(root: &Slot) -> TermRef<'_> {
    // SAFETY: a collection needs the root itself, so none happens while this is in use.
    unsafe { root.term() }
}

proptest! {
    #![proptest_config(ProptestConfig::with_cases(24))]

    #[test]
    fn a_map_that_was_changed_step_by_step_is_like_one_made_at_once(
        steps in prop::collection::vec((0..700_i32, prop::option::weighted(0.7, any::<i32>())), 0..1500),
    ) {
        let (mut heap, mut model) = (Heap::default(), BTreeMap::new());
        let mut root = Slot::from(heap.alloc().map(&mut []));
        for (number, value) in steps {
            let (mut alloc, map) = (heap.alloc(), term(&root).as_map().unwrap());
            let key = if number % 2 == 0 { number.into() } else { alloc.tuple(&[number.into()]) };
            let before = match value {
                Some(value) => model.insert(key.to_term(), Term::from(value)),
                None => model.remove(&key.to_term()),
            };
            prop_assert_eq!(map.get(key).map(TermRef::to_term), before);
            root = match value {
                Some(value) => alloc.put(map, key, value.into()),
                None => alloc.remove(map, key).map_or(map.term(), |(rest, _)| rest),
            }
            .into();
            if !heap.has_room(0) {
                collect(&mut heap, Sweep::AsNeeded, &mut root);
            }
        }
        let (map, whole, hasher) = (term(&root).to_term(), Term::map(model), RandomState::new());
        let encoded = |term: &Term| etf::to_vec(term, etf::Limits::default()).unwrap();
        prop_assert_eq!(&map, &whole);
        prop_assert_eq!(hasher.hash_one(&map), hasher.hash_one(&whole));
        prop_assert_eq!((map.to_string(), encoded(&map)), (whole.to_string(), encoded(&whole)));
    }
}

#[test]
fn what_was_shared_stays_shared_and_the_rest_is_freed() {
    let mut heap = Heap::default();
    let mut alloc = heap.alloc();
    alloc.adopt(Term::charlist("garbage"));
    let mut root = (0..100).fold(TermRef::nil(), |half, _| alloc.tuple(&[half, half])).into();
    collect(&mut heap, Sweep::Shrink, &mut root);
    assert_eq!(heap.words(), (0, 300));
}

#[test]
fn a_pinned_term_is_not_copied_and_outlives_its_owner() {
    let (mut heap, original) = (Heap::default(), Term::charlist("literal"));
    let pinned = heap.alloc().pin(&Literal::new(original.as_ref()), || ()).into();
    let mut root = pinned;
    collect(&mut heap, Sweep::Full, &mut root);
    assert_eq!((root, term(&root)), (pinned, original.as_ref()));
}

#[test]
fn appending_reuses_a_buffer_without_changing_an_older_binary() {
    let mut heap = Heap::default();
    let mut alloc = heap.alloc();
    let start = alloc.bytes(&[0; 100]);
    // SAFETY: it is told that the binary is used again.
    let mut append = |to: TermRef<'static>, byte| unsafe {
        Slot::from(alloc.append(to, &[byte], to.bit_size().unwrap() + 8, false)).term()
    };
    // SAFETY: the heap is not collected in this test.
    let base = append(unsafe { Slot::from(start).term() }, 1);
    let [base, left, right] =
        [base, append(base, 2), append(base, 3)].map(|b| b.as_bytes().unwrap());
    assert_eq!([&base[100..], &left[100..], &right[100..]], [&[1][..], &[1, 2], &[1, 3]]);
    assert_eq!(base.as_ptr(), left.as_ptr());
}

#[test]
fn a_collection_never_writes_to_a_term_that_the_heap_does_not_own() {
    static SHARED: LazyLock<Term> = LazyLock::new(|| Term::charlist("shared"));
    let mut heap = Heap::default();
    let mut root = heap.alloc().tuple(&[Term::as_ref(&SHARED)]).into();
    let outcome = catch_unwind(AssertUnwindSafe(|| collect(&mut heap, Sweep::Full, &mut root)));
    assert!(outcome.is_err());
    assert_eq!(*SHARED, Term::charlist("shared"));
}

#[test]
fn a_huge_survivor_does_not_make_the_nursery_several_times_its_size() {
    const WORDS: usize = 10_000_000;
    let huge = || Term::tuple(std::iter::repeat_n(Term::nil(), WORDS));
    let mut heap = Heap::default();
    // The first leaves the old generation room for the second.
    for _ in 0..2 {
        let mut root = Slot::from(heap.alloc().adopt(huge()));
        collect(&mut heap, Sweep::Full, &mut root);
    }
    let mut root = Slot::from(heap.alloc().adopt(huge()));
    collect(&mut heap, Sweep::AsNeeded, &mut root);
    let (young, old) = heap.words();
    assert!(old > 2 * WORDS && young < WORDS, "{young} young words, and {old} old ones");
}

#[test]
fn survivors_are_found_in_any_number_of_adopted_fragments() {
    let mut heap = Heap::default();
    let mut alloc = heap.alloc();
    let items = Vec::from_iter((0..100).map(|number| Term::charlist(&number.to_string())));
    let adopted = Vec::from_iter(items.iter().map(|item| alloc.adopt(item.clone())));
    let mut root = alloc.tuple(&adopted).into();
    collect(&mut heap, Sweep::AsNeeded, &mut root);
    assert_eq!(term(&root).to_term(), Term::tuple(items));
}

#[test]
fn a_full_sweep_copies_what_it_reaches_of_a_retired_term_and_lets_go_of_the_rest() {
    for sweep in [Sweep::Full, Sweep::Shrink] {
        let part = Term::tuple([Term::charlist("kept"), Term::from("large".repeat(20).as_str())]);
        let whole = Term::tuple([part.clone(), Term::list((0..1000).map(Term::from))]);
        let (mut heap, literal) = (Heap::default(), Literal::with_sharing(whole.as_ref()));
        let mut alloc = heap.alloc();
        let kept = alloc.pin(&literal, || ()).as_tuple().unwrap()[0];
        let mut root = alloc.tuple(&[kept, kept]).into();
        assert!(!heap.is_worth_unpinning());
        literal.retire();
        assert!(heap.is_worth_unpinning());
        collect(&mut heap, sweep, &mut root);
        assert!(!heap.is_worth_unpinning());
        assert_eq!(heap.words().1, 3 + 3 + 8 + 4, "the part is copied once, and nothing else");
        assert_eq!(term(&root).to_term(), Term::tuple([part.clone(), part]));
    }
}

#[test]
fn a_literal_with_sharing_copies_each_part_once() {
    let mut heap = Heap::default();
    let mut alloc = heap.alloc();
    let mut nest = |depth| (0..depth).fold(TermRef::nil(), |half, _| alloc.cons(half, half));
    let (shallow, deep) = (nest(5), nest(100));
    assert_eq!(Literal::with_sharing(shallow).get(), shallow);
    assert!(Literal::with_sharing(deep).memory() < 2000);
}

#[test]
fn small_parts_weigh_as_much_as_the_buffer_that_they_keep() {
    const LARGE: usize = 1 << 20;
    let mut sender = Heap::default();
    let mut alloc = sender.alloc();
    let whole = alloc.bytes(&vec![7; LARGE]);
    let parts = [0, 100].map(|start| alloc.slice(whole, start, 800));
    let message = alloc.tuple(&parts).to_term();

    let mut heap = Heap::default();
    let mut root = heap.alloc().adopt(message).into();
    assert!(!heap.has_room(0), "a collection is due");
    collect(&mut heap, Sweep::Full, &mut root);
    assert_eq!(heap.binary_bytes(), LARGE);
}

#[test]
fn a_binary_does_not_keep_the_unused_room_of_its_vector() {
    let mut roomy = Vec::with_capacity(1 << 20);
    roomy.extend([7; 100]);
    let (address, mut heap) = (roomy.as_ptr(), Heap::default());
    let bytes = heap.alloc().owned_bits(roomy, 800).as_bytes().unwrap();
    assert_eq!(bytes, [7; 100]);
    assert_ne!(bytes.as_ptr(), address);
}
