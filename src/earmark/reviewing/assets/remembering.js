/** An asynchronous function that keeps its latest results, by argument. A failure is not kept. */
export function remembering(most, make) {
  const results = new Map();
  return (argument) => {
    const key = JSON.stringify(argument);
    if (!results.has(key)) {
      if (results.size >= most) results.delete(results.keys().next().value);
      results.set(key, make(argument));
      results.get(key).catch(() => results.delete(key));
    }
    return results.get(key);
  };
}
