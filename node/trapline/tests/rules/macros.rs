//! The shapes of function that the attributes take, and the forms of `receive!`.

// What the macros expand to must be as clean as the user's own code.
#![warn(clippy::pedantic, unused_qualifications)]

use std::fmt::Debug;
use std::time::Duration;

use trapline::{Addr, Mfa, Process, Reason, SpawnError, receive};

use crate::support::*;

#[trapline::process]
async fn without_arguments() {}

/// Documented, and with names that the expansion might want for itself.
#[trapline::process]
pub(crate) async fn patterns(
    _: Process<()>,
    (left, right): (u32, u32),
    _: bool,
    mut process: u32,
    r#type: u32,
    [result, launch]: [u32; 2],
) -> u32 {
    process += left + right;
    process + r#type + result + launch
}

#[trapline::process]
async fn leaves(p: Process<u32>, depth: u32, parent: Addr<u32>) {
    if depth == 0 {
        return parent.send(1).await;
    }
    for _ in 0..2 {
        p.spawn(leaves(depth - 1, p.addr()));
    }
    parent.send(p.receive().await + p.receive().await).await;
}

#[trapline::process]
async fn relay<T, const HOPS: usize>(p: Process<T>, to: Addr<T>, hop: usize)
where
    T: Debug + Send + 'static,
{
    let next = if hop < HOPS { p.spawn(relay::<T, HOPS>(to, hop + 1)) } else { to };
    next.send(p.receive().await).await;
}

#[tokio::test]
async fn a_process_function_takes_no_arguments_or_patterns() {
    let node = solo().await;
    assert_eq!(exit_of(&node, without_arguments()).await, Reason::NORMAL);
    assert_eq!(soon(node.apply(node.name(), patterns((1, 2), true, 4, 8, [16, 32]))).await, Ok(63));
}

#[tokio::test]
async fn a_process_function_can_be_recursive_and_generic() {
    let node = solo().await;
    let me = node.mailbox();
    node.spawn(leaves(6, me.addr()));
    assert_eq!(next(&me).await, 64);
    node.spawn(relay::<_, 3>(me.addr(), 0)).send(7).await;
    assert_eq!(next(&me).await, 7);
}

#[tokio::test]
async fn an_err_from_a_process_function_is_its_exit_reason() {
    #[trapline::process]
    async fn parse(
        _: Process<&'static str>,
        text: &'static str,
    ) -> Result<u8, Box<dyn std::error::Error>> {
        Ok(text.parse()?)
    }

    #[trapline::process]
    async fn with_reason() -> Result<(), Reason> {
        Err(Reason::SHUTDOWN)
    }

    #[trapline::process]
    async fn without_display() -> Result<(), ()> {
        Err(())
    }

    let node = solo().await;
    assert_eq!(exit_of(&node, parse("1")).await, Reason::NORMAL);
    assert_eq!(exit_of(&node, parse("x")).await, Reason::error("invalid digit found in string"));
    assert_eq!(exit_of(&node, with_reason()).await, Reason::SHUTDOWN);
    assert_eq!(exit_of(&node, without_display()).await, reason("error"));
}

#[tokio::test]
async fn two_functions_with_one_name_are_refused() {
    #[trapline::process(name = "twins:twin")]
    async fn one() {}

    #[trapline::process(name = "twins:twin")]
    async fn other() {}

    let node = solo().await;
    let error = soon(node.spawn_on(node.name(), Mfa::new("twins", "twin", ()))).await.unwrap_err();
    assert!(matches!(&error, SpawnError::Undefined(why) if why.contains("both")), "{error}");
}

#[tokio::test]
async fn receive_takes_the_first_message_that_any_arm_matches() {
    #[derive(Debug)]
    enum Note {
        Text(String),
        Pair { left: u32, right: u32 },
        Nothing,
    }

    #[trapline::process]
    async fn reader(p: Process<Note>, least: u32) {
        let pair = |left, right| Note::Pair { left, right };
        for note in [Note::Nothing, pair(1, 2), Note::Text("a".into()), pair(3, 9), pair(7, 3)] {
            p.addr().send(note).await;
        }
        let mut seen = Vec::new();
        loop {
            seen.push(receive!(p, {
                Note::Text(mut text) if text.len() == 1 => {
                    text.push('!');
                    text
                }
                Note::Pair { left: 3, right: other } | Note::Pair { left: other, right: 3 }
                    if other >= least => other.to_string(),
                after Duration::ZERO => break,
            }));
        }
        assert_eq!(seen, ["a!", "9", "7"]);
        receive!(&p, { after MOMENT => {} });
        receive!(p, { Note::Pair { left, .. } => assert_eq!(left, 1) });
        receive!(p, { note => assert!(matches!(note, Note::Nothing)) });
    }

    assert_eq!(exit_of(&*solo().await, reader(5)).await, Reason::NORMAL);
}
