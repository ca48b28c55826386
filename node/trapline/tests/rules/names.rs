//! Registered names and aliases.

use std::sync::Arc;

use serde::{Serialize, Serializer};
use trapline::{Addr, CallError, Dest, Mailbox, NameError, Reply, SendFailure, Term, atom};

use crate::support::*;

#[tokio::test]
async fn a_name_has_one_process_and_a_process_one_name() {
    let node = solo().await;
    let (first, second) = (node.mailbox::<()>(), node.mailbox::<()>());
    first.register("one").unwrap();
    let taken = second.register("one");
    assert!(matches!(taken, Err(NameError::Taken { holder, .. }) if holder == first.pid()));
    assert_eq!(first.register("two"), Err(NameError::AlreadyNamed(atom!("one"))));
    assert_eq!(second.register("undefined"), Err(NameError::Reserved));
    assert!(matches!(second.register("x".repeat(256)), Err(NameError::Atom(_))));
    node.register("another", &second).unwrap();
    assert_eq!(node.registered(), [atom!("another"), atom!("one")]);
    assert_eq!(node.whereis("one"), Some(first.pid()));
}

#[tokio::test]
async fn an_atom_is_a_destination_alone_or_with_its_node() {
    let node = solo().await;
    let holder = node.mailbox::<Term>();
    holder.register("name").unwrap();
    node.addr(atom!("name")).send(1).await;
    node.addr((atom!("name"), node.name())).send(node.name()).await;
    assert_eq!([next(&holder).await, next(&holder).await], [Term::from(1), node.name().into()]);
}

#[tokio::test]
async fn a_name_is_free_after_unregister_or_an_exit() {
    let node = solo().await;
    let holder = node.mailbox::<()>();
    holder.register("name").unwrap();
    assert_eq!([node.unregister("name"), node.unregister("name")], [true, false]);
    holder.register("name").unwrap();
    let pid = holder.pid();
    drop(holder);
    assert_eq!((node.whereis("name"), node.registered()), (None, vec![]));
    assert_eq!(node.register("name", pid), Err(NameError::NoProcess));
}

async fn r5_an_address_made_from_a_name_is_resolved_on_every_send(pair: Pair) {
    let service = pair.a.addr(Dest::name_on("service", pair.b.name()).unwrap());
    for number in 0..3 {
        service.send(Mail::Numbered(0, 0)).await;
        pair.settle().await;
        let holder = pair.b.mailbox::<Mail>();
        holder.register("service").unwrap();
        service.send(Mail::Number(number)).await;
        assert_eq!(next(&holder).await, Mail::Number(number));
    }
}

async fn an_alias_works_until_it_is_removed(pair: Pair) {
    let (me, server) = (pair.a.mailbox(), pair.server());
    let tell =
        |to: &Addr<Mail>, number| server.send(Request::Tell(to.clone(), Mail::Number(number)));
    let alias = me.alias();
    for number in 0..2 {
        tell(&alias, number).await;
        assert_eq!(next(&me).await, Mail::Number(number));
    }
    assert!(!pair.a.mailbox().unalias(&alias));
    assert_eq!([me.unalias(&alias), me.unalias(&alias)], [true, false]);
    tell(&alias, 2).await;
    tell(&me.addr(), 3).await;
    assert_eq!((next(&me).await, me.info().aliases), (Mail::Number(3), 0));
}

async fn an_alias_for_one_message_takes_one_send_or_one_call(pair: Pair) {
    let me = pair.b.mailbox::<Mail>();
    let once = pair.a.addr(me.alias_once());
    for number in 0..2 {
        once.send(Mail::Number(number)).await;
    }
    pair.settle().await;
    assert_eq!([me.try_receive(), me.try_receive()], [Some(Mail::Number(0)), None]);

    let me = pair.b.mailbox::<Reply<u32>>();
    let once = pair.a.addr::<Reply<u32>>(me.alias_once());
    let (first, ()) =
        tokio::join!(once.call(|reply| reply), async { next(&me).await.send(1).await });
    assert_eq!(first, Ok(1));
    let second = once.call(|reply| reply).await;
    assert_eq!(second, Err(CallError::NotDelivered(SendFailure::NoProcess)));
}

#[tokio::test]
async fn an_alias_that_ends_while_a_message_is_encoded_does_not_let_it_through() {
    struct EndsAlias(Arc<Mailbox<u32>>, Addr<u32>);

    impl Serialize for EndsAlias {
        fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
            self.0.unalias(&self.1);
            serializer.serialize_u32(1)
        }
    }

    let node = solo().await;
    let me = Arc::new(node.mailbox::<u32>());
    let alias = me.alias();
    let sent = node.addr(&alias).try_send(EndsAlias(Arc::clone(&me), alias));
    assert_eq!(sent.unwrap_err().failure, SendFailure::NoProcess);
    assert_eq!(me.try_receive(), None);
}

#[tokio::test]
async fn nothing_arrives_through_an_alias_once_it_has_ended() {
    let node = solo().await;
    let me = node.mailbox::<u32>();
    for round in 0..2000 {
        let alias = me.alias();
        std::thread::scope(|scope| {
            scope.spawn(|| while alias.try_send(round).is_ok() {});
            while me.try_receive().is_none() {}
            me.unalias(&alias);
            while me.try_receive().is_some() {}
        });
        assert_eq!(me.try_receive(), None);
    }
}

#[tokio::test]
async fn a_send_that_is_handed_back_does_not_use_up_an_alias() {
    let node = solo().await;
    let me = node.mailbox::<u32>();
    let once = me.alias_once();
    let sent = node.local_addr::<&str>(once.dest()).try_send("one");
    assert_eq!(sent.unwrap_err().failure, SendFailure::WrongType);
    once.try_send(1).unwrap();
    assert_eq!(me.try_receive(), Some(1));
}

locally_and_remotely!(
    r5_an_address_made_from_a_name_is_resolved_on_every_send,
    an_alias_works_until_it_is_removed,
    an_alias_for_one_message_takes_one_send_or_one_call,
);
