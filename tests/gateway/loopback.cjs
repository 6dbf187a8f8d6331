// The peer listens on every interface, and does not say which port it got. This keeps it to loopback, and says.
const { Server } = require("node:net");

const listen = Server.prototype.listen;
Server.prototype.listen = function (port, callback) {
  this.once("listening", () => process.stdout.write(`${this.address().port}\n`));
  return listen.call(this, Number(port), "127.0.0.1", callback);
};
console.log = () => {};
