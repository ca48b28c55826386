//! What Rust callers get, where that differs from a call by name.

use trapline::builtins::re::{Flag, Regex};
use trapline::builtins::unicode::{self, ConvertError, Encoding};
use trapline::builtins::{self, iodata, lists};
use trapline::{Reason, Term, atom};

use crate::support::{alone, term};

#[tokio::test]
async fn checksums_of_bytes_are_the_published_ones() {
    alone(|_| async move {
        assert_eq!(builtins::crc32("123456789").await, 0xCBF4_3926);
        assert_eq!(builtins::adler32("Wikipedia").await, 0x11E6_0398);
    })
    .await;
}

#[tokio::test]
async fn a_new_list_outlives_the_lists_that_it_was_made_from() {
    alone(|_| async move {
        let (large, tail) = (Term::binary(vec![7; 100]), term("[#{k => 1.5}]"));
        let list = Term::list([term("{a, [b]}"), large.clone()]);
        let made = [
            lists::reverse(&list).await,
            lists::append(&list, &tail).await,
            lists::subtract(&list, &Term::list([large.clone()])).await,
        ];
        drop((list, tail));
        let expected = [
            format!("[{large}, {{a, [b]}}]"),
            format!("[{{a, [b]}}, {large}, #{{k => 1.5}}]"),
            "[{a, [b]}]".into(),
        ];
        assert_eq!(made, expected.map(|text| Ok(term(&text))));
    })
    .await;
}

#[tokio::test]
async fn an_error_has_the_reason_of_otp_and_a_cause() {
    alone(|_| async move {
        let error = lists::length(&term("[a | b]")).await.unwrap_err();
        assert_eq!(error.to_string(), "badarg: expected a proper list");
        assert_eq!(Reason::from(error), Reason::from(atom!("badarg")));

        let claims_4_gib = vec![131, 80, 255, 255, 255, 255, 120, 156];
        let error = builtins::binary_to_term(claims_4_gib).await.unwrap_err();
        assert_eq!(error.reason(), atom!("badarg"));

        // More bytes than an address space has, made of one shared binary.
        let vast = Term::list(vec![Term::binary(vec![0; 1 << 28]); 1 << 20]);
        assert_eq!(iodata::size(&vast).await, Ok(1 << 48));
        assert_eq!(iodata::to_binary(&vast).await.unwrap_err().reason(), atom!("system_limit"));
    })
    .await;
}

#[tokio::test]
async fn a_conversion_that_stops_hands_back_both_parts() {
    alone(|_| async move {
        match unicode::characters_to_list(&term("<<97, 226, 130>>"), Encoding::Utf8).await {
            Err(ConvertError::Incomplete { converted, rest, .. }) => {
                assert_eq!((converted, &rest[..]), (term("[97]"), &[226, 130][..]));
            }
            other => panic!("{other:?}"),
        }
        let text = Term::charlist("é€!");
        match unicode::characters_to_binary(&text, Encoding::Utf8, Encoding::Latin1).await {
            Err(ConvertError::Invalid { converted, rest, .. }) => {
                assert_eq!((&converted[..], rest), (&[233][..], Term::charlist("€!")));
            }
            other => panic!("{other:?}"),
        }
    })
    .await;
}

#[tokio::test]
async fn a_match_gives_its_groups_by_number_and_by_name() {
    alone(|_| async move {
        let regex = Regex::with_flags(r"(?<key>[a-z]+)(=(\d+))?", &[Flag::Caseless]).await.unwrap();
        let matches: Vec<_> = regex.search("Port=80 debug").all().await.unwrap().collect();
        let [port, debug] = &matches[..] else { panic!("{matches:?}") };
        assert_eq!((port.bytes(), port.group(3)), (&b"Port=80"[..], Some(&b"80"[..])));
        assert_eq!((debug.range(), debug.named("key")), (8..13, Some(&b"debug"[..])));
        assert_eq!([debug.group(3), debug.group(9), debug.named("value")], [None; 3]);
    })
    .await;
}
