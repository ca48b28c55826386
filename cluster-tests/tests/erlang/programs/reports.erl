%% What the logger gives to a handler of the program's, and to its default one.
-module(reports).
-export([main/0, by_default/0]).
-export([log/2, init/1, handle_cast/2]).
-include_lib("kernel/include/logger.hrl").

-spec main() -> ok.
main() ->
    ok = logger:remove_handler(default),
    ok = logger:add_handler(mine, ?MODULE, #{}),
    ?LOG_INFO("too minor"),
    ?LOG_NOTICE("~b apples", [3], #{order => 1}),
    ok = logger:set_module_level(?MODULE, debug),
    logger:set_process_metadata(#{order => 2}),
    ?LOG_DEBUG(#{apples => 4}),
    ok = logger:add_primary_filter(loud, {fun logger_filters:level/2, {stop, eq, alert}}),
    logger:alert("filtered"),
    error_logger:warning_msg("~s", [old]),
    crash(),
    true = register(?MODULE, self()),
    spawn(erlang, error, [uncaught]),
    receive {crashed, Reason} -> io:format("~w~n", [Reason]) end.

-spec by_default() -> ok.
by_default() ->
    crash(),
    logger:info("too minor"),
    logger:notice("two~nlines", [], #{order => 1}),
    ok = logger:set_primary_config(level, debug),
    logger:debug("wanted now").

%% Several servers crash at once, which may be the logger's first use.
crash() ->
    Servers = [gen_server:start_monitor(?MODULE, [], []) || _ <- [1, 2, 3]],
    [gen_server:cast(Server, crash) || {ok, {Server, _}} <- Servers],
    Reasons = [receive {'DOWN', Monitor, _, _, Why} -> Why end || {ok, {_, Monitor}} <- Servers],
    [{on_purpose, _}] = lists:usort(Reasons),
    ok.

-spec log(logger:log_event(), logger:handler_config()) -> ok.
log(#{msg := {report, #{label := {proc_lib, crash}}}}, _) ->
    %% The servers' reports come in any order, so only one of each server's two is shown.
    ok;
log(#{msg := {_, [_Pid, {Reason, _}]}, meta := #{error_logger := #{emulator := true}}}, _) ->
    ?MODULE ! {crashed, Reason},
    ok;
log(#{msg := {report, #{label := Label}}}, _) ->
    io:format("~w~n", [Label]);
log(#{level := Level, msg := Message, meta := Meta}, _) ->
    io:format("~w ~w ~w~n", [Level, Message, maps:get(order, Meta, none)]).

-spec init([]) -> {ok, []}.
init([]) -> {ok, []}.

-spec handle_cast(crash, []) -> no_return().
handle_cast(crash, []) -> error(on_purpose).
