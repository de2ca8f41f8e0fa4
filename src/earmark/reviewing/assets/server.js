// Asking `earmark review` for sound, scores and the label file.

const token = new URLSearchParams(location.search).get("token");
const PATIENCE_MS = 60_000;

export async function request(path, query = [], options = {}) {
  const address = `${path}?${new URLSearchParams([["token", token], ...query])}`;
  const response = await fetch(address, { signal: AbortSignal.timeout(PATIENCE_MS), ...options }).catch(() => {
    throw new Error("earmark review does not answer. Is it still running?");
  });
  if (!response.ok) throw Object.assign(new Error(await response.text()), { status: response.status });
  return response;
}

const placeOf = ({ recording, start, stop }) => Object.entries({ recording, start, stop });

export const servedMedia = {
  async sound(view) {
    const response = await request("sound", placeOf(view));
    const [samples, rate] = [new Float32Array(await response.arrayBuffer()), +response.headers.get("Sample-Rate")];
    return { samples, rate, covered: [{ onset: view.start, offset: view.start + samples.length / rate }] };
  },
  curves: async (view, classes) =>
    (await request("curves", [...placeOf(view), ...classes.map((name) => ["class", name])])).json(),
  whereMissing: "There is no audio here.",
};

export const labelFile = {
  async load(known) {
    const response = await request("decisions", [["known", known]]);
    return response.status === 204 ? null : response.json();
  },
  async save(change) {
    try {
      return await (
        await request("decisions", [], { method: "POST", priority: "high", body: JSON.stringify(change) })
      ).json();
    } catch (error) {
      if (error.status === 409) return null;
      throw Object.assign(error, { isRefusal: error.status === 400 || error.status === 422 });
    }
  },
  whenSaved: "Saved",
};
