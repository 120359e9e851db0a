// The socket of one call. However it dies, `onDead` is told once.
const SILENT_MS = 30_000; // the server sends something every few seconds

export function openLine(hello, onMessage, onDead) {
  const socket = new WebSocket(`${location.origin.replace("http", "ws")}/page/talk`);
  const waiting = [JSON.stringify(hello)];
  let watchdog;

  function close() {
    clearTimeout(watchdog);
    socket.onmessage = socket.onclose = null;
    socket.close();
  }

  function die(why) {
    close();
    onDead(why);
  }

  function watch() {
    clearTimeout(watchdog);
    watchdog = setTimeout(die, SILENT_MS, "The server stopped answering.");
  }

  function send(data) {
    if (socket.readyState === WebSocket.OPEN) socket.send(data);
    else if (socket.readyState === WebSocket.CONNECTING) waiting.push(data);
  }

  socket.onclose = () => die("The server could not be reached. It may be stopped, or full.");
  socket.onopen = () => {
    socket.onclose &&= () => die("The connection to the server was lost.");
    waiting.splice(0).forEach(send);
  };
  socket.onmessage = ({ data }) => {
    watch();
    onMessage(JSON.parse(data));
  };
  watch();
  return { close, send, signal: (type, fields) => send(JSON.stringify({ type, ...fields })) };
}
