%% The I/O protocol, on a stdin that the test gives.
-module(devices).
-export([main/0, flood/0]).

-spec main() -> ok.
main() ->
    ok = io:setopts([{encoding, unicode}]),
    io:put_chars([<<"grün "/utf8>>, 8364, $\n]),
    ok = file:write(standard_io, <<"gr", 252, "n\n">>),
    show(io:requests([{put_chars, unicode, "a"}, {requests, [{format, "~w", [b]}, nl]}])),
    show([
        try Write() catch error:Reason -> Reason end
     || Write <- [fun() -> io:format(format(), []) end, fun() -> io:put_chars([atom]) end]
    ]),
    show({io:columns(), io:setopts([unknown]), io:request(user, unknown)}),
    show(io:get_line("line> ")),
    show(io:get_chars('', 3)),
    show(io:get_line("")),
    show(io:read("")),
    show(io:fread("", "~d ~a")),
    show(io:get_line("")),
    ok = io:setopts([binary]),
    show(lists:keyfind(binary, 1, io:getopts())),
    show([io:get_line("") || _ <- [1, 2, 3]]),
    show(io:read("")),
    ok = io:setopts([{encoding, latin1}]),
    io:format("~ts~n", [[$a, 8364]]),
    io:format(standard_error, "~s~n", ["on stderr"]).

%% Prints more than a pipe holds, and has another process make a file meanwhile.
-spec flood() -> ok.
flood() ->
    spawn(fun() -> timer:sleep(100), file:write_file("meanwhile", "") end),
    io:put_chars(binary:copy(<<"x">>, 1 bsl 20)).

format() -> lists:append("~", "p").

show(Term) -> io:format("~w~n", [Term]).
