// Prints, as JSON, the microseconds that Cordis takes for what benches/runtime/kernel.rs times.
import { equal } from "node:assert/strict";
import { Context } from "@deepseek-ai/cordis";

const LISTENERS = 10;
const BATCHES = 9;

/** `batch(size)` does an operation `size` times. The first batch only warms the compiler. */
async function microseconds(size, batch) {
  await batch(size);
  const times = [];
  while (times.length < BATCHES) {
    const began = process.hrtime.bigint();
    await batch(size);
    times.push(Number(process.hrtime.bigint() - began) / 1000 / size);
  }
  return times.sort((a, b) => a - b)[(BATCHES - 1) / 2];
}

let heard = 0;
const listen = (cx) => void cx.on("tick", (amount) => void (heard += amount));

const app = new Context();
for (let left = LISTENERS; left > 0; left--) {
  await app.plugin((cx) => {
    listen(cx);
    cx.on("count", (_, next) => 1 + next());
  });
}
const sender = Promise.withResolvers();
await app.plugin((cx) => sender.resolve({ cx }));
const { cx } = await sender.promise;

function listening() {
  heard = 0;
  cx.emit("tick", 1);
  return heard;
}

const emit = await microseconds(10_000, (size) => {
  heard = 0;
  for (let left = size; left > 0; left--) cx.emit("tick", 1);
  equal(heard, size * LISTENERS);
});

const innermost = () => 0;
const waterfall = await microseconds(10_000, (size) => {
  let depths = 0;
  for (let left = size; left > 0; left--) depths += cx.waterfall("count", 0, innermost);
  equal(depths, size * LISTENERS);
});

const probe = await app.plugin(listen);
equal(listening(), LISTENERS + 1);
await probe.dispose();
const mount = await microseconds(1000, async (size) => {
  for (let left = size; left > 0; left--) {
    const fiber = await app.plugin(listen);
    await fiber.dispose();
  }
  equal(listening(), LISTENERS);
});

console.log(JSON.stringify({ emit, waterfall, mount }));
