%% A module with an on_load function, which refuses version 2.
-module(starter).
-export([version/0]).
-on_load(start/0).

-ifndef(VERSION).
-define(VERSION, 1).
-endif.

-spec version() -> integer().
version() -> ?VERSION.

start() ->
    timer:sleep(10),
    persistent_term:put(starts, persistent_term:get(starts, 0) + 1),
    persistent_term:put(starter, try ?MODULE:version() catch error:undef -> none end),
    element(?VERSION, {ok, refused, ok}).
