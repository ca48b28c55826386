%% The options of standard_error: onlcr and log.
-module(io_options).
-export([main/0, log/2]).

main() ->
    logger:remove_handler(default),
    ok = logger:add_handler(requests, ?MODULE, #{config => self()}),
    ok = logger:set_module_level(group, info),
    show([io:setopts(standard_error, [Option]) || Option <- [{onlcr, true}, {log, some}, {onlcr, 1}, {log, output}]]),
    show([Option || {Name, _} = Option <- io:getopts(standard_error), Name =:= onlcr orelse Name =:= log]),
    ok = io:put_chars(standard_error, ""),
    receive {Domain, #{request := {io_request, _, _, Request}, server_name := Server}} -> show({Domain, Server, Request}) end.

log(#{msg := {report, Report}, meta := #{domain := [otp, kernel, io | _] = Domain}}, #{config := Main}) -> Main ! {Domain, Report};
log(_, _) -> ok.

show(Result) -> io:format("~w~n", [Result]).
