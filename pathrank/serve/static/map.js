// The map: roads from our own tiles, and whatever lines and points a view lays over them.

import * as maplibre from "./vendor/maplibre-gl/maplibre-gl.mjs";
import { INK, el, plural } from "./common.js";
import { change, read } from "./state.js";

const PAPER = "#eeece6";
const ROUND = { "line-cap": "round", "line-join": "round" };
const collection = (features) => ({ type: "FeatureCollection", features });
const tiles = (slot) => [`${new URL("tiles/", location.href)}{z}/{x}/{y}.mvt?slot=${slot}`];

/** Pixels for each size of road, from a track (0) to a motorway (5), scaled with the zoom. */
function roadWidth(factor, extra = 0) {
  const bySize = ["at", ["get", "size"], ["literal", [0.6, 1, 1.5, 1.9, 2.3, 2.8]]];
  const at = (scale) => ["+", extra, ["*", factor * scale, bySize]];
  return ["interpolate", ["exponential", 1.5], ["zoom"], 9, at(0.3), 13, at(1.7), 18, at(11)];
}

function layers() {
  const roads = { type: "line", source: "roads", "source-layer": "roads", layout: ROUND };
  const once = ["get", "is_first_direction"];
  const felt = ["ln", ["max", 0.01, ["coalesce", ["get", "felt_ratio"], 1]]];
  const overlay = { type: "line", source: "lines", layout: { ...ROUND, "line-sort-key": ["get", "order"] } };
  const solid = ["!", ["get", "dashed"]];
  return [
    { id: "paper", type: "background", paint: { "background-color": PAPER } },
    { ...roads, id: "kerbs", filter: once, paint: {
      "line-color": ["step", ["get", "size"], "#cdc8ba", 2, "#bdb6a4", 4, "#c9b583"], "line-width": roadWidth(1, 1.4),
    } },
    { ...roads, id: "roads", filter: once, paint: {
      "line-color": ["step", ["get", "size"], "#ffffff", 4, "#fdf3d8"], "line-width": roadWidth(1),
    } },
    // Each direction is drawn to its right, and faintly where few trips back the verdict. With none, it is not favoured.
    { ...roads, id: "preference", layout: { ...ROUND, visibility: "none" }, paint: {
      "line-color": ["interpolate", ["linear"], felt, -0.6, "#0b8a6f", -0.25, "#8fd3bf", 0, "#ffffff", 0.25, "#f6c48f", 0.6, "#d9600f"],
      "line-opacity": ["interpolate", ["linear"], ["get", "trip_count"], 0, ["case", ["<", felt, 0], 0, 0.4], 8, 1],
      "line-width": roadWidth(0.55, 0.3), "line-offset": roadWidth(0.27),
    } },
    { ...overlay, id: "halos", filter: ["all", solid, [">", ["get", "width"], 3]], paint: {
      "line-color": "#ffffff", "line-width": ["+", 3, ["get", "width"]],
    } },
    { ...overlay, id: "lines", filter: solid, paint: { "line-color": ["get", "colour"], "line-width": ["get", "width"] } },
    { ...overlay, id: "dashes", filter: ["get", "dashed"], paint: {
      "line-color": ["get", "colour"], "line-width": ["get", "width"], "line-dasharray": [1, 2],
    } },
    // With no glyph server in the style, MapLibre draws names in the browser's own fonts.
    { ...roads, id: "names", type: "symbol", minzoom: 14, filter: ["all", once, ["has", "name"]],
      layout: { "symbol-placement": "line", "text-field": ["get", "name"], "text-font": ["sans-serif"], "text-size": 11 },
      paint: { "text-color": "#625d50", "text-halo-color": "#ffffff", "text-halo-width": 1.5 } },
    { id: "fixes", type: "circle", source: "fixes", paint: {
      "circle-radius": 3.5, "circle-color": "#ffc531", "circle-stroke-color": INK, "circle-stroke-width": 1.2,
    } },
  ];
}

export class RoadMap {
  #markers = { from: newMarker("from", "A"), to: newMarker("to", "B") };
  #slot = 1;
  #ready;
  /** Called with a line's key, or with the place where no line was hit. */
  onClick = () => {};

  constructor(bounds) {
    const empty = { type: "geojson", data: collection([]) };
    const sources = { roads: { type: "vector", tiles: tiles(1), maxzoom: 15 }, lines: empty, fixes: empty };
    const [zoom, lon, lat] = (read().map ?? "").split("/").map(Number);
    this.hasCamera = Number.isFinite(zoom + lon) && Math.abs(lat) < 90;
    const camera = this.hasCamera ? { zoom, center: [lon, lat] } : { bounds, fitBoundsOptions: { padding: 24 } };
    const map = (this.map = new maplibre.Map({
      container: "map", style: { version: 8, sources, layers: layers() }, ...camera,
      maxZoom: 19, attributionControl: false, dragRotate: false, touchPitch: false, doubleClickZoom: false,
    }));
    map.touchZoomRotate.disableRotation();
    map.addControl(new maplibre.NavigationControl({ showCompass: false }), "bottom-right");
    map.addControl(new maplibre.ScaleControl(), "bottom-left");
    this.#ready = map.once("style.load");

    const { dataset } = map.getContainer();
    map.on("render", () => delete dataset.drawn);
    map.on("idle", () => (dataset.drawn = ""));
    map.on("moveend", () => {
      const { lng, lat } = map.getCenter();
      change({ map: `${map.getZoom().toFixed(2)}/${lng.toFixed(5)}/${lat.toFixed(5)}` }, { quiet: true });
    });
    map.on("click", ({ point, lngLat, originalEvent }) => {
      if (originalEvent.target === map.getCanvas()) this.onClick(this.#near(point, "dashes", "lines")?.key, asText(lngLat));
    });
    map.on("mousemove", ({ point, originalEvent }) => this.#hover(point, originalEvent));
    map.on("mouseout", () => (document.getElementById("tip").hidden = true));
  }

  /** Each line has a geometry, a key, a colour and a width, and may be dashed. Later ones lie on top. */
  async draw(lines, fixes = null) {
    await this.#ready;
    const features = lines.map(({ geometry, dashed = false, ...style }, order) => (
      { type: "Feature", geometry, properties: { ...style, dashed, order } }
    ));
    this.map.getSource("lines").setData(collection(features));
    this.map.getSource("fixes").setData(fixes ?? collection([]));
  }

  async showPreference(isShown) {
    await this.#ready;
    this.map.setLayoutProperty("preference", "visibility", isShown ? "visible" : "none");
  }

  async showSlot(slot) {
    await this.#ready;
    if (slot === this.#slot) return;
    this.#slot = slot;
    this.map.getSource("roads").setTiles(tiles(slot));
  }

  /** Put the marker "from" or "to" at [lon, lat], or take it away. Dragging it changes the state. */
  mark(end, place, { draggable = true } = {}) {
    const marker = this.#markers[end];
    if (Number.isFinite(place?.[0]) && Math.abs(place[1]) <= 90) marker.setLngLat(place).setDraggable(draggable).addTo(this.map);
    else marker.remove();
  }

  /** Bring points into view. Unless told to zoom in, it leaves the map alone if they are in view already. */
  reveal(points, { zoomIn = false } = {}) {
    if (!points.length || (!zoomIn && points.every((point) => this.map.getBounds().contains(point)))) return;
    const bounds = points.reduce((box, point) => box.extend(point), new maplibre.LngLatBounds());
    this.map.fitBounds(bounds, { padding: Math.min(90, this.map.getContainer().clientHeight / 6), maxZoom: 16.5, duration: 400 });
  }

  #near({ x, y }, ...layers) {
    if (!this.map.getLayer("lines")) return undefined;
    return this.map.queryRenderedFeatures([[x - 4, y - 4], [x + 4, y + 4]], { layers })[0]?.properties;
  }

  #hover(point, { clientX, clientY }) {
    this.map.getCanvas().style.cursor = this.#near(point, "dashes", "lines") ? "pointer" : "";
    const road = this.#near(point, "preference");
    const tip = document.getElementById("tip");
    tip.hidden = !road?.felt_ratio;
    if (tip.hidden) return;
    const verdict = `A minute here weighs ${road.felt_ratio.toFixed(2)} · ${plural(road.trip_count, "trip")}`;
    tip.replaceChildren(el("b", road.name ?? `Road ${road.road_id}`), verdict);
    Object.assign(tip.style, { left: `${Math.min(clientX + 14, innerWidth - 270)}px`, top: `${clientY + 14}px` });
  }
}

function newMarker(end, letter) {
  const marker = new maplibre.Marker({ element: el(`div.end.${end}`, letter) });
  marker.on("dragend", () => change({ [end]: asText(marker.getLngLat()), route: "" }));
  return marker;
}

function asText(lngLat) {
  return lngLat.wrap().toArray().map((degrees) => degrees.toFixed(6)).join(",");
}
