-module(main).
-export([main/0]).
-define(SIZE, 10).

main() ->
    Main = self(),
    Players = [spawn(fun() -> Main ! play(spawn(fun echoer/0), 0, 0) end) || _ <- lists:seq(1, 64)],
    io:format("~b~n", [lists:sum([receive N -> N end || _ <- Players])]).

echoer() -> receive {From, N} -> From ! N + 1, echoer() end.

play(_, ?SIZE, Total) -> Total;
play(Echoer, I, Total) -> Echoer ! {self(), I}, receive N -> play(Echoer, I + 1, Total + N) end.
