import type { Signal } from "@preact/signals";
import { useLayoutEffect } from "preact/hooks";

/** Keeps `size` equal to the element's. */
export function useSize(
  element: { current: Element | null },
  size: Signal<{ width: number; height: number }>,
): void {
  useLayoutEffect(() => {
    const target = element.current;
    if (!target) return undefined;
    const measure = () => {
      size.value = { width: target.clientWidth, height: target.clientHeight };
    };
    const observer = new ResizeObserver(measure);
    observer.observe(target);
    measure();
    return () => observer.disconnect();
  }, [element, size]);
}
