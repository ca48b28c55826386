%% os:cmd ends with its shell, takes a command of any size, and leaves one running if its caller is killed.
-module(os_commands).
-export([main/0]).

main() ->
    ok = file:make_dir("os_commands.tmp"),
    ok = file:set_cwd("os_commands.tmp"),
    "" = os:cmd("mkfifo job started resume ended"),
    %% The job can't end before the second command has run.
    show(background, {os:cmd("echo before; cat job &"), os:cmd(": > job")}),
    show(long, length(os:cmd(["echo ", lists:duplicate(200000, $a)]))),
    show(text, [os:cmd(Line) || Line <- ['echo atom', "echo nul\0\0", "echo a # b", "cat", "printf '\\377'"]]),
    show(bad, [try os:cmd(Line, Options) catch error:Why -> Why end
               || {Line, Options} <- [{"l\0s", #{}}, {<<"ls">>, #{}}, {[a | b], #{}}, {"ls", []}]]),
    Caller = spawn(fun() -> os:cmd(": > started; cat resume; echo went on > ended") end),
    "" = os:cmd("cat started"),
    exit(Caller, kill),
    show(killed, os:cmd(": > resume; cat ended")),
    ok = file:set_cwd(".."),
    ok = file:del_dir_r("os_commands.tmp").

show(Label, Result) -> io:format("~w: ~0p~n", [Label, Result]).
