-module(main).
-export([main/0]).
-define(SIZE, 100).

main() ->
    Numbers = lists:seq(0, ?SIZE - 1),
    Workers = [start(self(), Id) || Id <- Numbers],
    lists:zipwith(fun erlang:send/2, Workers, Numbers),
    io:format("~b~n", [lists:sum([receive N -> N end || _ <- Workers])]).

start(Main, Id) ->
    Worker = spawn(fun() -> Main ! ready, receive N -> Main ! Id + N end end),
    receive ready -> Worker end.
