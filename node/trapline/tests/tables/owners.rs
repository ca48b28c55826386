//! Names, access, and what becomes of a table when its owner exits.

use trapline::ets::{Access, Kind, Table, TableError};
use trapline::{Addr, NodeBuilder, Process, Reason, local, yield_now};

use crate::support::*;

/// Runs `code` in a new process, and returns its result.
async fn as_stranger<F: Future<Output: Send> + Send + 'static>(
    p: &Process<Mail>,
    table: &Pairs,
    code: impl FnOnce(Pairs) -> F + Send + 'static,
) -> F::Output {
    let table = table.clone();
    start(p.node(), |_| code(table)).await
}

fn idler(p: &Process<Mail>) -> Addr<Mail> {
    p.spawn_monitor(local(|_: Process<Mail>| std::future::pending::<()>()), Mail::Down).0
}

#[tokio::test]
async fn access_decides_what_others_may_do() {
    solo(|p| async move {
        for access in [Access::Public, Access::Protected, Access::Private] {
            let table = Pairs::builder().access(access).create(&p).unwrap();
            table.insert((1, 1)).await.unwrap();
            assert_eq!(table.get(&1).await, Ok(Some((1, 1))));
            let (reads, writes) = as_stranger(&p, &table, |table| async move {
                let all = spec("[{'_', [], ['$_']}]");
                assert_eq!(table.len().await, Ok(1));
                assert_eq!(table.set_access(Access::Public), Err(TableError::NotOwner));
                assert_eq!(table.remove_heir(), Err(TableError::NotOwner));
                let reads = [
                    table.get(&1).await.err(),
                    table.first().await.err(),
                    table.to_vec().await.err(),
                    table.select_count(&all).await.err(),
                ];
                let writes = [
                    table.insert((2, 2)).await.err(),
                    table.insert_all([(3, 3)]).await.err(),
                    table.update_counter(&1, 1).await.err(),
                    table.take(&1).await.err(),
                    table.select_replace(&all).await.err(),
                    table.select_delete(&all).await.err(),
                    table.rename("other").err(),
                    table.clear().await.err(),
                    table.delete_table().await.err(),
                ];
                (reads, writes)
            })
            .await;
            let denied = |denied: bool| denied.then_some(TableError::Denied(access));
            assert_eq!(reads.to_vec(), vec![denied(access == Access::Private); 4]);
            assert_eq!(writes.to_vec(), vec![denied(access != Access::Public); 9]);
        }
    })
    .await;
}

#[tokio::test]
async fn the_owner_can_change_the_access() {
    solo(|p| async move {
        let table = Pairs::new(&p).unwrap();
        table.set_access(Access::Public).unwrap();
        assert_eq!(
            as_stranger(&p, &table, |table| async move { table.insert((1, 1)).await }).await,
            Ok(())
        );
    })
    .await;
}

#[tokio::test]
async fn a_name_finds_one_table_until_it_is_renamed_or_deleted() {
    solo(|p| async move {
        let create = |name| Pairs::builder().name(name).create(&p);
        let (first, second) = (create("first").unwrap(), create("second").unwrap());
        assert_eq!(
            create("first").unwrap_err().to_string(),
            "there is already a table named first"
        );
        assert!(matches!(first.rename("second"), Err(TableError::NameTaken(_))));
        assert_eq!(Table::all(p.node()), [first.cast(), second.cast()]);

        first.rename("third").unwrap();
        assert_eq!(Pairs::named(p.node(), "first"), None);
        assert_eq!(Pairs::named(p.node(), "third"), Some(first.clone()));
        assert_eq!(Pairs::with_id(p.node(), first.id()), Some(first.clone()));

        first.delete_table().await.unwrap();
        assert_eq!(Pairs::with_id(p.node(), first.id()), None);
        assert_ne!(create("third").unwrap(), first);
        assert_eq!(first.delete_table().await, Err(TableError::Deleted));
        assert!(matches!(
            Pairs::builder().name("x".repeat(256)).create(&p),
            Err(TableError::BadName(_))
        ));
    })
    .await;
}

#[tokio::test]
async fn pitfall_19_a_tables_name_is_free_before_anyone_hears_of_its_owners_exit() {
    on_schedulers(2, |p| async move {
        for _ in 0..300 {
            let own = |owner: Process<()>| async move {
                Pairs::builder().name("cache").create(&owner)?.insert((1, 1)).await
            };
            p.spawn_monitor(own, Mail::Down);
            assert_eq!(down(&p).await.reason, Reason::NORMAL);
            assert_eq!(Table::all(p.node()), []);
        }
    })
    .await;
}

#[tokio::test]
async fn the_heir_gets_the_table_before_the_down_and_again_after_giving_it_away() {
    solo(|p| async move {
        let heir = p.addr();
        let own = |owner: Process<()>| async move {
            let table = Pairs::builder().access(Access::Private).create(&owner)?;
            table.set_heir(&heir, Mail::Yours)?;
            table.insert((1, 2)).await
        };
        p.spawn_monitor(own, Mail::Down);
        let table = gift(&p).await;
        assert_eq!(down(&p).await.reason, Reason::NORMAL);
        assert_eq!(table.get(&1).await, Ok(Some((1, 2))));

        let borrower = idler(&p);
        table.give_away(&borrower, Mail::Yours).unwrap();
        assert_eq!(table.get(&1).await, Err(TableError::Denied(Access::Private)));
        let info = table.info().await.unwrap();
        assert_eq!((Some(info.owner), info.heir), (borrower.pid(), Some(p.pid())));
        p.node().kill(&borrower).await;
        assert_eq!(gift(&p).await, table);
        assert_eq!(table.get(&1).await, Ok(Some((1, 2))));
    })
    .await;
}

#[tokio::test]
async fn a_table_ends_with_its_owner_if_the_heir_is_dead_removed_or_the_owner_itself() {
    solo(|p| async move {
        let (owner, dead) = (idler(&p), idler(&p));
        let tables = [&dead, &p.addr(), &owner].map(|heir| {
            let table = Pairs::new(&p).unwrap();
            table.set_heir(heir, Mail::Yours).unwrap();
            table
        });
        tables[1].remove_heir().unwrap();
        tables.iter().for_each(|table| table.give_away(&owner, Mail::Yours).unwrap());
        for process in [dead, owner] {
            p.node().kill(&process).await;
            down(&p).await;
        }
        for table in tables {
            assert_eq!(table.len().await, Err(TableError::Deleted));
        }
    })
    .await;
}

#[tokio::test]
async fn a_table_that_was_given_away_outlives_its_first_owner() {
    solo(|p| async move {
        let to = p.addr();
        let give =
            |giver: Process<()>| async move { Pairs::new(&giver)?.give_away(&to, Mail::Yours) };
        p.spawn_monitor(give, Mail::Down);
        let table = gift(&p).await;
        assert_eq!(down(&p).await.reason, Reason::NORMAL);
        assert_eq!(table.insert((1, 1)).await, Ok(()));
    })
    .await;
}

#[tokio::test]
async fn only_the_owner_gives_a_table_away_and_only_to_another_live_process() {
    solo(|p| async move {
        let (table, dead, me) = (pairs(&p, Kind::Set, []).await, idler(&p), p.addr());
        p.node().kill(&dead).await;
        assert_eq!(table.give_away(&dead, Mail::Yours), Err(TableError::BadOwner));
        assert_eq!(table.give_away(&me, Mail::Yours), Err(TableError::BadOwner));
        let steal = |table: Pairs| async move { table.give_away(&me, Mail::Yours) };
        assert_eq!(as_stranger(&p, &table, steal).await, Err(TableError::NotOwner));
        assert_eq!(table.info().await.unwrap().owner, p.pid());
    })
    .await;
}

#[tokio::test]
async fn a_panic_in_the_heirs_message_does_not_spoil_the_owners_exit() {
    solo(|p| async move {
        let (table, owner) = (Pairs::new(&p).unwrap(), idler(&p));
        table.set_heir(&p.addr(), |_| panic!("no message")).unwrap();
        table.give_away(&owner, Mail::Yours).unwrap();
        yield_now().await;
        p.node().kill(&owner).await;
        assert_eq!(down(&p).await.reason, Reason::KILLED);
        assert_eq!(table.info().await.unwrap().owner, p.pid());
    })
    .await;
}

#[tokio::test]
async fn r5_a_tasks_mailbox_can_own_a_table() {
    let node = NodeBuilder::new().schedulers(1).start().await.unwrap();
    let mailbox = node.local_mailbox::<Mail>();
    let table = Pairs::builder().name("mine").create(&mailbox).unwrap();
    table.insert_all((0..5000).map(|n| (n, n))).await.unwrap();

    let denied = Err(TableError::Denied(Access::Protected));
    assert_eq!(
        as_stranger(&mailbox, &table, |table| async move { table.delete(&1).await }).await,
        denied
    );
    let found = Pairs::named(&node, "mine").unwrap();
    assert_eq!(found.delete(&1).await, denied);
    assert_eq!(found.acting_for(&mailbox).delete(&1).await, Ok(1));

    drop(mailbox);
    assert_eq!(table.len().await, Err(TableError::Deleted));
    node.stop().await;
}

#[tokio::test]
async fn r6_tables_end_with_their_node() {
    let node = NodeBuilder::new().schedulers(1).start().await.unwrap();
    let mailbox = node.local_mailbox::<Mail>();
    let table = pairs(&mailbox, Kind::Set, (0..5000).map(|n| (n, n))).await;
    node.stop().await;
    assert_eq!(table.len().await, Err(TableError::Deleted));
    assert_eq!(Pairs::new(&mailbox), Err(TableError::BadOwner));
}
