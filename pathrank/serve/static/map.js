// The map: roads from our own tiles, and whatever lines and points a view lays over them.

import * as maplibre from "./vendor/maplibre-gl/maplibre-gl.mjs";
import { COMPASS, INK, button, el, failure, plural, styled } from "./common.js";
import { change } from "./state.js";

const PAPER = "#eeece6";
const ROUND = { "line-cap": "round", "line-join": "round" };
const NOTHING = { type: "FeatureCollection", features: [] };
const OVERLAYS = ["area", "traffic", "closures", "lines", "fixes", "vehicles"];
// How near to a thing counts as on it. An arrow key moves the map by 100 pixels.
const REACH_PX = { mouse: 6, touch: 14, keyboard: 50 };
const tip = document.getElementById("tip");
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
  const eachWay = { ...roads, layout: { ...ROUND, visibility: "none" } };
  const stroke = { "line-color": ["get", "colour"], "line-width": ["get", "width"], "line-opacity": ["get", "opacity"] };
  const solid = ["!", ["get", "dashed"]];
  return [
    { id: "paper", type: "background", paint: { "background-color": PAPER } },
    { ...roads, id: "kerbs", filter: once, paint: {
      "line-color": ["step", ["get", "size"], "#cdc8ba", 2, "#bdb6a4", 4, "#c9b583"], "line-width": roadWidth(1, 1.4),
    } },
    { ...roads, id: "roads", filter: once, paint: {
      "line-color": ["step", ["get", "size"], "#ffffff", 4, "#fdf3d8"], "line-width": roadWidth(1),
    } },
    // Each direction is drawn to its right.
    { ...eachWay, id: "verdict", filter: ["in", ["get", "verdict"], ["literal", ["favoured", "avoided"]]], paint: {
      "line-color": ["match", ["get", "verdict"], "favoured", "#58b9a0", "#f0a45f"],
      "line-width": roadWidth(0.55, 0.8), "line-offset": roadWidth(0.27, 0.4),
    } },
    // It is faint where few trips back it. With none, a road never feels shorter.
    { ...eachWay, id: "felt", paint: {
      "line-color": ["interpolate", ["linear"], felt, -0.6, "#2a7fb8", -0.25, "#a5cfe8", 0, "#ffffff", 0.25, "#d8c09a", 0.6, "#87591c"],
      "line-opacity": ["interpolate", ["linear"], ["get", "trip_count"], 0, ["case", ["<", felt, 0], 0, 0.4], 8, 1],
      "line-width": roadWidth(0.55, 0.3), "line-offset": roadWidth(0.27),
    } },
    { id: "area", type: "fill", source: "area", paint: { "fill-color": "#2452e0", "fill-opacity": 0.13 } },
    { id: "area-edge", type: "line", source: "area", paint: { "line-color": "#2452e0", "line-opacity": 0.6 } },
    { id: "traffic", type: "line", source: "traffic", layout: overlay.layout, paint: {
      "line-color": ["interpolate", ["linear"], ["get", "time_factor"], 1.1, "#f5c84c", 1.6, "#e8741b", 2.5, "#7d1010"],
      "line-width": ["case", ["get", "is_jammed"], 5, 3], "line-offset": 3,
    } },
    { id: "closures", type: "line", source: "closures", paint: { "line-color": "#d11a1a", "line-width": 6 } },
    { id: "closure-stripes", type: "line", source: "closures", paint: { "line-color": "#ffffff", "line-width": 3.5, "line-dasharray": [1.2, 1.2] } },
    { ...overlay, id: "halos", filter: ["all", solid, [">", ["get", "width"], 3]], paint: {
      "line-color": "#ffffff", "line-width": ["+", 3, ["get", "width"]],
    } },
    { ...overlay, id: "lines", filter: solid, paint: stroke },
    { ...overlay, id: "dashes", filter: ["get", "dashed"], paint: { ...stroke, "line-dasharray": [1, 2] } },
    // With no glyph server in the style, MapLibre draws names in the browser's own fonts.
    { ...roads, id: "names", type: "symbol", minzoom: 14, filter: ["all", once, ["has", "name"]],
      layout: { "symbol-placement": "line", "text-field": ["get", "name"], "text-font": ["sans-serif"], "text-size": 11 },
      paint: { "text-color": "#625d50", "text-halo-color": "#ffffff", "text-halo-width": 1.5 } },
    { id: "fixes", type: "circle", source: "fixes", paint: {
      "circle-radius": 3.5, "circle-color": "#ffc531", "circle-stroke-color": INK, "circle-stroke-width": 1.2,
    } },
    { id: "vehicles", type: "circle", source: "vehicles", layout: { "circle-sort-key": ["get", "order"] }, paint: {
      "circle-radius": ["get", "radius"], "circle-color": ["get", "colour"], "circle-stroke-color": "#ffffff", "circle-stroke-width": 2,
    } },
    { id: "vehicle-names", type: "symbol", source: "vehicles",
      layout: { "text-field": ["get", "label"], "text-font": ["sans-serif"], "text-size": 12, "text-anchor": "left", "text-offset": [0.9, 0], "symbol-sort-key": ["-", ["get", "order"]] },
      paint: { "text-color": INK, "text-halo-color": "#ffffff", "text-halo-width": 2 } },
  ];
}

export class RoadMap {
  #markers = new Map();
  #drawn = {}; // each overlay's data, as JSON
  #tipTitle; // if the tip is about something in an overlay
  #pointer = "mouse"; // what last moved or touched the map
  #bounds;
  #ready;
  #roads = { slot: 1 }; // what the tiles were loaded for
  #failedTiles = [];
  #isPinned = false;
  #isOverview = false;
  /** True from a change of view, or a link that lacks its sender's camera, until the content has been revealed. */
  isAdrift = false;

  /** `onClick` gets the key of what was hit, if any, and the place. */
  constructor(bounds, camera, onFailure, onClick) {
    const sources = { roads: { type: "vector", tiles: tiles(1), maxzoom: 15 } };
    for (const name of OVERLAYS) sources[name] = { type: "geojson", data: NOTHING };
    const map = (this.map = new maplibre.Map({
      container: "map", style: { version: 8, sources, layers: layers() },
      maxZoom: 19, attributionControl: false, dragRotate: false, touchPitch: false, doubleClickZoom: false, fadeDuration: 0,
      locale: { "Map.Title": "Map. Arrow keys move it and describe what lies at its centre. Enter places a point there." },
    }));
    map.touchZoomRotate.disableRotation();
    map.keyboard.disableRotation();
    map.addControl(new maplibre.NavigationControl({ showCompass: false }), "bottom-right");
    map.addControl(new maplibre.ScaleControl(), "bottom-left");
    this.#ready = map.once("style.load");
    this.#bounds = bounds;

    const container = map.getContainer();
    map.on("render", () => delete container.dataset.drawn);
    map.on("idle", () => (container.dataset.drawn = ""));
    map.on("moveend", () => {
      const { lng, lat } = map.getCenter();
      const camera = [map.getZoom().toFixed(2), lng.toFixed(5), lat.toFixed(5), container.clientWidth, container.clientHeight];
      change({ map: camera.join("/") }, { quiet: true });
      if (this.#pointer === "keyboard" && document.activeElement === map.getCanvas()) map.once("idle", () => this.#describe(map.project(map.getCenter())));
    });
    map.on("error", ({ error, tile }) => {
      if (!tile) return console.error(error);
      this.#failedTiles.push(tile.tileID.canonical);
      onFailure(failure(error.status ?? 0, error.status === 503 ? "The server is busy, or cannot reach its database." : undefined));
    });
    for (const event of ["pointerdown", "pointermove", "keydown"]) {
      container.addEventListener(event, ({ key, pointerType }) => (this.#pointer = key ? "keyboard" : pointerType === "mouse" ? "mouse" : "touch"), true);
    }
    map.on("click", ({ point, lngLat, originalEvent }) => {
      if (originalEvent.target !== map.getCanvas()) return;
      const key = this.#keyAt(point);
      const act = () => {
        tip.hidden = true;
        onClick(key, asText(lngLat));
      };
      // A finger cannot hover, so a tap first tells what is there. On a route it is a choice, unless a closure lies there too.
      const isQuestion = this.#pointer === "touch" && (!key || this.#nearest(point, "closures")) && this.#describe(point);
      if (!isQuestion) act();
      else if (document.getElementById("content").dataset.view === "routes") tip.append(button("button.action", act, key ? "Choose this route" : "Place a point here"));
    });
    map.getCanvas().addEventListener("keydown", ({ key }) => key === "Enter" && onClick(undefined, asText(map.getCenter())));
    map.getCanvas().addEventListener("blur", () => this.#pointer === "keyboard" && (tip.hidden = true));
    map.on("mousemove", ({ point }) => {
      if (this.#pointer !== "mouse") return;
      map.getCanvas().style.cursor = this.#keyAt(point) ? "pointer" : "";
      this.#describe(point);
    });
    map.on("mouseout", () => this.#pointer === "mouse" && (tip.hidden = true));
    map.on("movestart", () => (tip.hidden = true));
    this.follow(camera);
  }

  /** Show all that a link's sender saw, given as ZOOM/LON/LAT/WIDTH/HEIGHT, and stay there until `unpin`. */
  follow(camera = "") {
    const [zoom, lon, lat, width, height] = camera.split("/").map(Number);
    const { clientWidth, clientHeight } = this.map.getContainer();
    const isKnown = Number.isFinite(zoom + lon) && Math.abs(lat) < 90;
    this.#isPinned = isKnown && width > 0 && height > 0;
    this.isAdrift = !this.#isPinned;
    this.#isOverview = !isKnown;
    const shrink = this.#isPinned ? Math.min(1, clientWidth / width, clientHeight / height) : 1;
    if (isKnown) this.map.jumpTo({ zoom: zoom + Math.log2(shrink), center: [lon, lat] });
    else this.map.fitBounds(this.#bounds, { padding: 24, animate: false });
  }

  unpin() {
    this.#isPinned = false;
  }

  /**
   * Replace all overlays. Each is a geometry, or a list of things that have one, and later things lie on top.
   * A line has a key, a colour and a width, and may be dashed or have an opacity. What has a title and a text gets a tip.
   */
  async draw(overlays) {
    await this.#ready;
    const feature = ({ geometry, ...properties }, order) => ({ type: "Feature", geometry, properties: { dashed: false, opacity: 1, ...properties, order } });
    for (const name of OVERLAYS) {
      const things = overlays[name] || [];
      const data = Array.isArray(things) ? { ...NOTHING, features: things.map(feature) } : things;
      const text = JSON.stringify(data);
      if (text !== this.#drawn[name]) this.map.getSource(name).setData(data);
      this.#drawn[name] = text;
    }
    // A tip must not outlast the closure or the vehicle that it tells of.
    if (this.#tipTitle && !Object.values(overlays).flat().some((thing) => thing?.title === this.#tipTitle)) {
      tip.hidden = true;
      tip.replaceChildren();
    }
  }

  /** The tiles are loaded again when the time slot or their version has changed, or to `mend` those that failed. */
  async showRoads({ layer, slot, version, mend }) {
    await this.#ready;
    // Two colourings of one road could not be told apart.
    for (const id of ["traffic", "verdict", "felt"]) this.map.setLayoutProperty(id, "visibility", id === (layer || "traffic") ? "visible" : "none");
    const before = this.#roads;
    this.#roads = { slot: layer === "felt" ? slot : before.slot, version };
    const isOutdated = this.#roads.slot !== before.slot || version !== (before.version ?? version);
    // setTiles alone leaves a failed tile waiting for ever.
    if ((mend || isOutdated) && this.#failedTiles.length) this.map.refreshTiles("roads", this.#failedTiles.splice(0));
    if (isOutdated) this.map.getSource("roads").setTiles(tiles(this.#roads.slot));
  }

  /** Replace the markers of the stops. Dragging one changes the state under its name. */
  mark(stops, { draggable = true } = {}) {
    for (const [name, marker] of this.#markers) if (!stops.some((stop) => stop.name === name && stop.point)) marker.remove();
    for (const { name, letter, point, isWrong = false, heading = NaN } of stops.filter((stop) => stop.point)) {
      if (!this.#markers.has(name)) this.#markers.set(name, newMarker(name, letter));
      const marker = this.#markers.get(name);
      if (marker.isHeld) continue;
      const { classList } = styled(marker.setLngLat(point).setDraggable(draggable).getElement(), { heading: `${heading}deg` });
      classList.toggle("wrong", isWrong);
      classList.toggle("headed", !Number.isNaN(heading));
      // Adding it again would end a drag that has begun.
      if (!marker.getElement().isConnected) marker.addTo(this.map);
    }
  }

  /** Bring points into view. Unless told to zoom in, it leaves the map alone if they are in view already. */
  reveal(points, { zoomIn = false } = {}) {
    zoomIn ||= this.#isOverview && points.length > 1; // a link to routes that names no camera
    this.isAdrift = this.#isOverview = false;
    if (this.#isPinned || !points.length || (!zoomIn && points.every((point) => this.map.getBounds().contains(point)))) return;
    const bounds = points.reduce((box, point) => box.extend(point), new maplibre.LngLatBounds());
    const { clientWidth, clientHeight } = this.map.getContainer();
    const maxZoom = zoomIn ? 16.5 : this.map.getZoom();
    const side = Math.min(70, clientWidth / 7, clientHeight / 8);
    const top = Math.min(clientHeight / 2, Math.max(side, document.getElementById("layers-form").offsetHeight + 30));
    this.map.fitBounds(bounds, { padding: { top, right: side, bottom: side, left: side }, maxZoom, duration: 400 });
  }

  /** The properties of the thing that is drawn nearest to a pixel, with its bearing there. Of equals, the top one. */
  #nearest(pixel, ...layers) {
    if (!this.map.getLayer("lines")) return undefined;
    const reach = REACH_PX[this.#pointer];
    const box = [[pixel.x - reach, pixel.y - reach], [pixel.x + reach, pixel.y + reach]];
    let best;
    for (const { geometry, properties, layer } of this.map.queryRenderedFeatures(box, { layers })) {
      const { type, coordinates } = geometry;
      for (const line of { Point: [[coordinates, coordinates]], LineString: [coordinates] }[type] ?? coordinates) {
        const corners = line.map((point) => this.map.project(point));
        for (const [step, end] of corners.slice(1).entries()) {
          const { gap, bearing } = fromSegment(pixel, corners[step], end, layer.paint["line-offset"] ?? 0);
          if (gap < (best?.gap ?? Infinity) - 0.05) best = { ...properties, gap, bearing };
        }
      }
    }
    return best;
  }

  #keyAt(pixel) {
    return (this.#nearest(pixel, "vehicles") ?? this.#nearest(pixel, "dashes", "lines"))?.key;
  }

  /** Show a tip about what lies at a pixel. Returns whether there is anything to tell. */
  #describe(pixel) {
    const thing = this.#nearest(pixel, "vehicles") ?? this.#nearest(pixel, "closures") ?? this.#nearest(pixel, "traffic");
    const { title, text } = thing ?? describeRoad(this.#nearest(pixel, "verdict"), this.#nearest(pixel, "felt"));
    if (title) this.#tipTitle = thing?.title;
    tip.hidden = !title;
    if (!title) return false;
    tip.replaceChildren(el("b", title), text);
    const { x, y } = this.map.getContainer().getBoundingClientRect();
    const [left, top] = [Math.min(x + pixel.x + 14, innerWidth - 270), Math.min(y + pixel.y + 14, innerHeight - tip.offsetHeight - 40)];
    Object.assign(tip.style, { left: `${left}px`, top: `${top}px` });
    return true;
  }
}

function describeRoad(judged, felt) {
  const road = judged ?? felt;
  if (!judged && !felt?.felt_ratio) return {};
  return {
    title: `${road.name ?? `Road ${road.road_id}`}, going ${COMPASS[Math.round(road.bearing / 45) % 8]}`,
    text: judged
      ? `It is ${road.verdict}: ${plural(road.driven_count, "driven route")} took it, against ${road.fastest_count} of the fastest.`
      : `A minute here feels like ${road.felt_ratio.toFixed(2)} · ${plural(road.trip_count, "trip")}`,
  };
}

/** How many pixels a point lies from a segment that is drawn `offset` to its right, and the segment's bearing. */
function fromSegment(point, start, end, offset) {
  if (start.equals(end)) return { gap: point.dist(start), bearing: 0 };
  const [length, forward, from] = [start.dist(end), end.sub(start).unit(), point.sub(start)];
  const along = from.x * forward.x + from.y * forward.y;
  const right = from.y * forward.x - from.x * forward.y;
  return {
    gap: Math.hypot(Math.max(0, -along, along - length), right - offset),
    bearing: (Math.atan2(forward.x, -forward.y) * 180 / Math.PI + 360) % 360,
  };
}

function newMarker(end, letter) {
  const marker = new maplibre.Marker({ element: el(`div.end.${end}`, letter) });
  marker.on("dragstart", () => (marker.isHeld = true));
  marker.on("dragend", () => {
    marker.isHeld = false;
    change({ [end]: asText(marker.getLngLat()), route: "" });
  });
  return marker;
}

function asText(lngLat) {
  return lngLat.wrap().toArray().map((degrees) => degrees.toFixed(6)).join(",");
}
