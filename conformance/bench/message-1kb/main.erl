-module(main).
-export([main/0]).
-define(SIZE, 2).

%% Erlang shares a large binary between processes, so this copies it at each send, as a lane does.
main() ->
    Main = self(),
    Mirror = spawn(fun() -> reflect(Main) end),
    io:format("~b~n", [trips(Mirror, <<0:(1024 * 8)>>, ?SIZE, 0)]).

reflect(Main) -> receive Message -> Main ! binary:copy(Message), reflect(Main) end.

trips(_, _, 0, Total) ->
    Total;
trips(Mirror, Message, Left, Total) ->
    Mirror ! binary:copy(Message),
    receive Reply -> trips(Mirror, Message, Left - 1, Total + byte_size(Reply)) end.
