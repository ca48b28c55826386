//! Native records behave as on OTP, within their module and from another.

use crate::support::{apply, node, on_otp};

const OWNER: &str = "
-module(geo).
-export([new/0, secret/0]).
-export_record([point]).
-record #point{x = 0, y, tag = [a]}.
-record #secret{s = 1}.
new() -> #point{y = 2}.
secret() -> #secret{}.
";

const USER: &str = "
-module(user_of_geo).
-export([main/0]).
-record #own{b = 1, a, c = {x}}.
match(#own{c = C, a = A}) -> {A, C};
match(#geo:point{x = 0, y = Y}) -> Y;
match(#geo:secret{}) -> secret;
match(#_{s = S}) -> S;
match(R) when R#geo:point.x == 1 -> guarded;
match(R) when is_record(R) -> any;
match(_) -> no.
uses() -> [
    fun match/1,
    fun(R) -> #own{a = R} end, fun(R) -> #geo:point{y = R, x = [R]} end,
    fun(_) -> #geo:secret{} end, fun(_) -> #geo:point{} end, fun(R) -> #geo:point{y = R, q = 1} end,
    fun(_) -> #absent:point{} end, fun(_) -> #geo:absent{} end,
    fun(R) -> R#own{a = 2, c = R} end, fun(R) -> R#geo:point{x = 2} end, fun(R) -> R#_{x = 2} end,
    fun(R) -> R#geo:point{q = 2} end, fun(R) -> R#geo:secret{s = 2} end, fun(R) -> R#_{s = 2} end,
    fun(R) -> R#own.a end, fun(R) -> R#geo:point.x end, fun(R) -> R#_.x end,
    fun(R) -> R#geo:point.q end, fun(R) -> R#geo:secret.s end, fun(R) -> R#_.s end,
    fun(R) -> {is_record(R, own), is_record(R, geo, point), is_record(R)} end,
    fun(R) -> [erlang:apply(erlang, is_record, [R, N]) || N <- [own, point]] end,
    fun(R) -> {records:get(x, R), records:get_module(R), records:get_name(R)} end,
    fun(R) -> {records:get_field_names(R), records:is_exported(R)} end,
    fun(R) -> records:update(R, geo, secret, #{s => R}) end,
    fun(R) -> records:update(R, geo, point, #{1 => 2}) end,
    fun(R) -> records:create(m, n, [{z, R}, {a, 1}], #{is_exported => true}) end,
    fun(R) -> records:create(m, n, [{R, 1}, {R, 1}], #{is_exported => false}) end,
    fun(R) -> records:get_definition(geo, R) end].
main() ->
    Unloaded = try #geo:point{y = 1} catch error:_ -> geo:new(), #geo:point{y = 1} end,
    All = [Unloaded, geo:new(), (geo:new())#_{x = 1}, geo:secret(), #own{a = 5}, {own}, point],
    [try Use(R) catch error:Reason -> {error, Reason} end || Use <- uses(), R <- All].
";

#[tokio::test]
async fn native_records_are_made_matched_and_changed_as_on_otp() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("geo.erl"), OWNER).unwrap();
    std::fs::write(folder.path().join("user_of_geo.erl"), USER).unwrap();
    let script = "[{ok, _} = compile:file(M, [report_errors]) || M <- [geo, user_of_geo]], user_of_geo:main()";
    let Some(expected) = on_otp(folder.path(), script) else { return };
    for collect_always in [false, true] {
        let node = node(folder.path(), collect_always);
        let results = apply(&node, "user_of_geo", "main", vec![]).await.unwrap();
        let pairs = results.as_list().unwrap().zip(expected.as_list().unwrap());
        pairs.enumerate().for_each(|(at, (got, wanted))| assert_eq!(got, wanted, "use {}", at / 7));
        assert_eq!(results, expected);
        node.stop().await;
    }
}
